import { chmodSync, chownSync, existsSync, mkdirSync } from "node:fs";
import { join, posix } from "node:path";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import { isWithin, type View, type Window, windowOf } from "../staging/path-map.ts";
import type { Cargo } from "../staging/staging.ts";
import { type Blueprint, hasOtherUser, workingDirectory } from "./arguments.ts";
import type { Mount, MountContext } from "./mounts.ts";

const ENTRY = "content";

/** Copies a path of the stopped container to the node, if it is there. Says what went wrong, if anything did. */
export type CopyOut = (path: string, to: string) => Promise<string | undefined>;

/**
 * A container's uploads and downloads. What lies in one of its mounts is reached there, with the account's rights. Any
 * other upload becomes a mount of its own, and any other download is copied out by the runtime.
 */
export class Freight {
  private view: View | undefined;
  private serial = 0;

  constructor(
    private readonly cargo: Cargo,
    private readonly context: MountContext,
  ) {}

  /** Returns the further mounts that the container needs. */
  async load(blueprint: Blueprint): Promise<Mount[]> {
    const { mounts } = blueprint;
    const cwd = workingDirectory(blueprint);
    const { cargo } = this;
    const { account, launch } = this.context;
    const absolute = ({ path }: { path: string }): string => posix.resolve(cwd, path);
    const [uploads, downloads] = [cargo.uploads.map(absolute), cargo.downloads.map(absolute)];
    const windows: Window[] = [...mounts];
    const isLoose = (path: string): boolean => !windowOf(path, windows);
    if ([...uploads, ...downloads].some((path) => isWithin(path, "/tmp") && isLoose(path))) {
      const source = this.makeDirectory();
      chmodSync(source, 0o1777);
      windows.push({ target: "/tmp", source });
    }
    for (const target of uploads.sort((a, b) => a.length - b.length)) {
      if (target === "/") throw new Unstartable("an upload cannot replace a container's root; give it a path");
      if (isLoose(target)) windows.push({ target, source: this.makeDirectory(), entry: ENTRY });
    }
    // The runtime copies as root, and would follow a link to what the account may not read.
    const unreachable = account && downloads.find(isLoose);
    if (unreachable) {
      throw new Unstartable(
        `on node ${launch.node} your containers run as ${account.name}, so ${quoted(unreachable)} cannot be brought back; put it under /tmp, $BERTH_SCRATCH or a volume`,
      );
    }
    await cargo.load({ cwd, windows, confined: true, hasOtherUser: hasOtherUser(blueprint) });
    this.view = { cwd, windows };
    return windows
      .slice(mounts.length)
      .map(({ target, source, entry = "" }) => ({ target, source: join(source, entry), readOnly: false }));
  }

  /** For when the container has stopped, and before its mounts go. */
  async unload(copyOut: CopyOut): Promise<void> {
    if (!this.view) return;
    const { cwd } = this.view;
    const windows = [...this.view.windows];
    for (const { path } of this.cargo.downloads) {
      const target = posix.resolve(cwd, path);
      if (windowOf(target, windows)) continue;
      const source = this.makeDirectory();
      const problem = await copyOut(target, join(source, ENTRY));
      if (problem === undefined) windows.push({ target, source, entry: ENTRY });
      else this.cargo.lose(path, `it could not be copied out of its container (${problem})`);
    }
    await this.cargo.unload({ cwd, windows, confined: true });
  }

  /** Its parent keeps everyone out, so that nobody can swap what the runtime is about to mount. */
  private makeDirectory(): string {
    const { files, account } = this.context;
    const parent = join(files, "freight");
    if (!existsSync(parent)) mkdirSync(parent, { mode: 0o700 });
    const directory = join(parent, String(this.serial++));
    mkdirSync(directory);
    if (account) chownSync(directory, account.uid, account.gid);
    return directory;
  }
}

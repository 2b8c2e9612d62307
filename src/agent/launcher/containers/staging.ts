import { chmodSync, chownSync, existsSync, mkdirSync } from "node:fs";
import { join, posix } from "node:path";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import { isWithin, type Mapping, mappingOf, type PathMap } from "../staging/path-map.ts";
import type { Staging } from "../staging/staging.ts";
import { type ContainerPlan, hasOtherUser, workingDirectory } from "./arguments.ts";
import type { Mount, MountContext } from "./mounts.ts";

const ENTRY = "content";

/** Copies a path of the stopped container to the node, if it is there. Says what went wrong, if anything did. */
export type CopyOut = (path: string, to: string) => Promise<string | undefined>;

/**
 * Stage-in and stage-out for a container. A path in one of its mounts is reached there, with the account's rights. Any
 * other upload becomes a mount of its own, and any other download is copied out by the runtime.
 */
export class ContainerStaging {
  private paths: PathMap | undefined;
  private serial = 0;

  constructor(
    private readonly staging: Staging,
    private readonly context: MountContext,
  ) {}

  /** Returns the further mounts that the container needs. */
  async stageIn(plan: ContainerPlan): Promise<Mount[]> {
    const { mounts } = plan;
    const cwd = workingDirectory(plan);
    const { staging } = this;
    const { account, launch } = this.context;
    const absolute = ({ path }: { path: string }): string => posix.resolve(cwd, path);
    const [uploads, downloads] = [staging.uploads.map(absolute), staging.downloads.map(absolute)];
    const mappings: Mapping[] = [...mounts];
    const isUnmapped = (path: string): boolean => !mappingOf(path, mappings);
    if ([...uploads, ...downloads].some((path) => isWithin(path, "/tmp") && isUnmapped(path))) {
      const source = this.makeDirectory();
      chmodSync(source, 0o1777);
      mappings.push({ target: "/tmp", source });
    }
    for (const target of uploads.sort((a, b) => a.length - b.length)) {
      if (target === "/") throw new Unstartable("an upload cannot replace a container's root; give it a path");
      if (isUnmapped(target)) mappings.push({ target, source: this.makeDirectory(), entry: ENTRY });
    }
    // The runtime copies as root, and would follow a link to what the account may not read.
    const unreachable = account && downloads.find(isUnmapped);
    if (unreachable) {
      throw new Unstartable(
        `on node ${launch.node} your containers run as ${account.name}, so ${quoted(unreachable)} cannot be brought back; put it under /tmp, $BERTH_SCRATCH or a volume`,
      );
    }
    await staging.stageIn({ cwd, mappings, confined: true, hasOtherUser: hasOtherUser(plan) });
    this.paths = { cwd, mappings };
    return mappings
      .slice(mounts.length)
      .map(({ target, source, entry = "" }) => ({ target, source: join(source, entry), readOnly: false }));
  }

  /** Call this once the container has stopped, and before its mounts are removed. */
  async stageOut(copyOut: CopyOut): Promise<void> {
    if (!this.paths) return;
    const { cwd } = this.paths;
    const mappings = [...this.paths.mappings];
    for (const { path } of this.staging.downloads) {
      const target = posix.resolve(cwd, path);
      if (mappingOf(target, mappings)) continue;
      const source = this.makeDirectory();
      const problem = await copyOut(target, join(source, ENTRY));
      if (problem === undefined) mappings.push({ target, source, entry: ENTRY });
      else this.staging.lose(path, `it could not be copied out of its container (${problem})`);
    }
    await this.staging.stageOut({ cwd, mappings, confined: true });
  }

  /** Its parent keeps everyone out, so that nobody can swap what the runtime is about to mount. */
  private makeDirectory(): string {
    const { files, account } = this.context;
    const parent = join(files, "staging");
    if (!existsSync(parent)) mkdirSync(parent, { mode: 0o700 });
    const directory = join(parent, String(this.serial++));
    mkdirSync(directory);
    if (account) chownSync(directory, account.uid, account.gid);
    return directory;
  }
}

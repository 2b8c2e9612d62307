import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, realpathSync } from "node:fs";
import { join, posix } from "node:path";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { IS_ROOT } from "../../os/accounts.ts";
import type { SpawnPlan } from "../processes/spawner.ts";
import { SHELL, systemProgram } from "../processes/wrapper.ts";
import { isWithin, type Mapping } from "../staging/path-map.ts";

const TMP = "/tmp";
const PROBE_TIMEOUT_MS = 10_000;
const MOUNT = '"$1" -n --bind "$3" "$4" && "$1" -n --rbind "$2" /tmp || exit 126; shift 4; exec "$@"';

/** Whether this node lets the launcher make a mount namespace. The first task that wants one finds out. */
let allowed: boolean | undefined;

/**
 * A directory that one attempt sees as /tmp. That hides the node's, where scratch directories usually are, so the
 * attempt's own lie in `home`, which is mounted back at its path. Every path that is mounted stays the launcher's, so
 * no account can swap one for a link.
 */
export class PrivateTmp {
  readonly home: string;
  readonly mappings: Mapping[];
  private readonly arguments: string[];

  /** Undefined where the node does not allow it. `makeDirectory` gives directories that only the launcher may enter. */
  static open(makeDirectory: () => string): PrivateTmp | undefined {
    if (allowed === false) return undefined;
    const tmp = new PrivateTmp(makeDirectory(), makeDirectory());
    if (allowed === undefined) {
      const [file = "", ...args] = [...tmp.arguments, SHELL, "-c", ":"];
      const { status, signal } = spawnSync(file, args, { env: {}, stdio: "ignore", timeout: PROBE_TIMEOUT_MS });
      if (signal) throw new Error("making a private /tmp took too long");
      allowed = status === 0;
    }
    return allowed ? tmp : undefined;
  }

  private constructor(cover: string, home: string) {
    this.home = realpathSync(home);
    const source = join(cover, "tmp");
    const inside = isWithin(this.home, TMP) ? join(source, posix.relative(TMP, this.home)) : this.home;
    mkdirSync(source);
    makeDirectorySync(inside);
    for (let path = inside; path.startsWith(`${source}/`); path = posix.dirname(path)) chmodSync(path, 0o755);
    chmodSync(source, 0o1777);
    chmodSync(this.home, 0o711);
    this.mappings = [
      { target: TMP, source },
      { target: this.home, source: this.home },
    ];
    const [unshare = "unshare", mount = "mount"] = ["unshare", "mount"].map(systemProgram);
    // An ordinary account is root only in a user namespace and for the mounts, and is itself again for the task.
    const asRoot = IS_ROOT ? [] : ["--map-root-user"];
    const asBefore = IS_ROOT ? [] : [unshare, `--map-user=${process.getuid?.()}`, `--map-group=${process.getgid?.()}`];
    this.arguments = [
      ...[unshare, ...asRoot, "--mount", "--propagation=slave"],
      ...[SHELL, "-c", MOUNT, "berth", mount, source, this.home, inside, ...asBefore],
    ];
  }

  /** `plan` must come from `wrap`, which hides the task's variables and enters its directory last. */
  around(plan: SpawnPlan): SpawnPlan {
    const argv = [...this.arguments, ...plan.argv];
    return { ...plan, file: argv[0] as string, argv };
  }
}

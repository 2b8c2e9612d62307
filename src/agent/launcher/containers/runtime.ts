import { existsSync } from "node:fs";
import type { NodeInfo } from "../../../model/node/node.ts";
import { describeCode, orUndefined } from "../../../platform/errors.ts";
import { IS_ROOT, SYSTEM_PATH } from "../../os/accounts.ts";
import type { Running } from "../control/host.ts";
import { findProgram } from "../processes/programs.ts";
import type { Spawner, SpawnWatcher } from "../processes/spawner.ts";
import type { Stdio } from "../sessions/stdio.ts";

export type RuntimeName = NonNullable<NodeInfo["runtime"]>;

/** Podman's monitor tidies up after the command has returned, and should not be killed while it does. */
const LINGER_MS = 5_000;
const KEPT_CHARACTERS = 4_096;
const CATATONIT_DIRECTORIES = ["/usr/libexec", "/usr/local/libexec", "/usr/lib", "/usr/local/lib"];

export interface CommandResult {
  exitCode: number;
  stdout: string;
  /** The last line of stderr. */
  errorLine: string;
}

export interface CallOptions {
  /** Added to the launcher's environment. The runtime may be root, so no user chooses these names freely. */
  env?: string[];
  output?: SpawnWatcher["output"];
  started?: (running: Running) => void;
  /** Kills the command. */
  signal?: AbortSignal;
  stdio?: Stdio;
}

/** Podman's or Docker's command, run for one container in that container's private directory. */
export class Runtime {
  constructor(
    readonly name: RuntimeName,
    readonly directory: string,
    private readonly spawner: Spawner,
  ) {}

  /** Without an init, the program is process 1, for which the kernel ignores a SIGTERM that has no handler. */
  get hasInit(): boolean {
    return this.name === "docker" || CATATONIT_DIRECTORIES.some((each) => existsSync(`${each}/podman/catatonit`));
  }

  /** Rootless podman refuses a CPU weight unless that controller was delegated, which by default it is not. */
  get weighsCpus(): boolean {
    return this.name === "docker" || IS_ROOT;
  }

  /** Certain keys would otherwise make the command leave its container. Docker can only be given others. */
  get withoutDetachKeys(): string[] {
    return [`--detach-keys=${this.name === "podman" ? "" : "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-_,ctrl-]"}`];
  }

  /** Never rejects. A runtime that is not installed answers with exit code 127. */
  call(args: string[], { env = [], output, started, signal, stdio }: CallOptions = {}): Promise<CommandResult> {
    return new Promise((resolve) => {
      const text = { stdout: "", stderr: "" };
      const watcher: SpawnWatcher = {
        output(stream, chunk): void {
          output?.(stream, chunk);
          text[stream] = `${text[stream]}${chunk.subarray(-KEPT_CHARACTERS)}`.slice(-KEPT_CHARACTERS);
        },
        gone: ({ exitCode }) =>
          resolve({ exitCode, stdout: text.stdout, errorLine: text.stderr.trim().split("\n").at(-1) ?? "" }),
        failed: (code) =>
          resolve({ exitCode: code === "ENOENT" ? 127 : 126, stdout: "", errorLine: describeCode(code) }),
      };
      const own = Object.entries(process.env).map(([name, value]) => `${name}=${value}`);
      const search = { path: process.env.PATH ?? SYSTEM_PATH, cwd: "/", account: null, node: "" };
      const file = orUndefined(() => findProgram(this.name, search));
      if (!file) return watcher.failed("ENOENT");
      const argv = [this.name, ...args];
      const plan = { file, argv, env: [...own, ...env], cwd: this.directory, pipeOwner: null, lingerMs: LINGER_MS };
      const running = this.spawner.spawn(stdio?.connect(plan) ?? plan, watcher);
      signal?.addEventListener("abort", () => running.signal("SIGKILL"));
      started?.(running);
    });
  }

  /** What a Go template makes of a container's state. Empty if there is no such container. */
  async inspect(container: string, template: string): Promise<string> {
    return (await this.call(["container", "inspect", `--format=${template}`, container])).stdout.trim();
  }
}

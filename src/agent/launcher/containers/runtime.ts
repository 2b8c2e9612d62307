import { existsSync } from "node:fs";
import type { NodeInfo } from "../../../model/node/node.ts";
import { describeCode } from "../../../platform/errors.ts";
import { IS_ROOT, SYSTEM_PATH } from "../../os/accounts.ts";
import type { Running } from "../control/host.ts";
import { findProgram } from "../processes/programs.ts";
import { NOT_RUNNING, type Spawner, type SpawnWatcher } from "../processes/spawner.ts";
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
  call(args: string[], { env = [], output, started, stdio }: CallOptions = {}): Promise<CommandResult> {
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
      const plan = { argv: [this.name, ...args], env: [...own, ...env], cwd: this.directory, pipeOwner: null };
      const file = this.locate();
      if (!file) watcher.failed("ENOENT");
      const whole = { ...plan, file: file ?? "", lingerMs: LINGER_MS };
      const running = file ? this.spawner.spawn(stdio?.connect(whole) ?? whole, watcher) : NOT_RUNNING;
      started?.(running);
    });
  }

  /** What a Go template makes of a container's state. Empty if there is no such container. */
  async inspect(container: string, template: string): Promise<string> {
    return (await this.call(["container", "inspect", `--format=${template}`, container])).stdout.trim();
  }

  private locate(): string | undefined {
    try {
      return findProgram(this.name, { path: process.env.PATH ?? SYSTEM_PATH, cwd: "/", account: null, node: "" });
    } catch {
      return undefined;
    }
  }
}

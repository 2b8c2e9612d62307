import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Container } from "../../../model/job/environment-spec.ts";
import { taskVariables } from "../../../model/wire/launch.ts";
import { IS_ROOT } from "../../os/accounts.ts";
import { exitCodeOfSignal, readProc, withDescendants } from "../../os/proc.ts";
import type { Running, StopSignal } from "../control/host.ts";
import { revealSecrets, secretVariables } from "../processes/secrets.ts";
import { NOT_RUNNING, type SpawnWatcher } from "../processes/spawner.ts";
import { warnListeners } from "../processes/trees.ts";
import { Unstartable } from "../processes/unstartable.ts";
import { type ContainerPlan, checkRights, createArguments, workingDirectory } from "./arguments.ts";
import { findImage, type Image, pullImage } from "./image.ts";
import { type ContainerExit, INSIDE, type MountContext, mountsOf } from "./mounts.ts";
import type { Runtime } from "./runtime.ts";
import { ContainerStaging } from "./staging.ts";
import { routeVariables } from "./variables.ts";

const SIGNAL_AGAIN_MS = 100;
const WARN_AGAIN_MS = 1_000;

/** One attempt's container, from its image to its exit. `Containers` removes it. */
export class ContainerRun implements Running {
  private phase: "preparing" | "running" | "ended" = "preparing";
  private stoppedBy: StopSignal | undefined;
  private seenRunning = false;
  private firstPid = 0;
  private readonly pull = new AbortController();
  private attached = NOT_RUNNING;
  private readonly staging: ContainerStaging | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly name: string,
    private readonly spec: Container,
    private readonly context: MountContext,
    private readonly output: SpawnWatcher["output"],
  ) {
    this.staging = context.staging && new ContainerStaging(context.staging, context);
  }

  /** Rejects if the container's program never started, unless a stop came first. */
  async run(): Promise<ContainerExit> {
    try {
      await this.prepare().catch((error) => (this.stoppedBy ? undefined : Promise.reject(error)));
      if (this.stoppedBy) return { exitCode: exitCodeOfSignal(this.stoppedBy), ranOutOfMemory: false };
      const exit = await this.attach();
      this.context.exited(exit);
      await this.staging?.stageOut((path, to) => this.copyOut(path, to));
      return exit;
    } finally {
      this.phase = "ended";
    }
  }

  /** Of the steps before the start, only a pull is cut short: an engine might finish a `create` after its caller died. */
  signal(signal: StopSignal): boolean {
    if (this.phase !== "running") this.context.staging?.signal(signal);
    if (this.phase === "ended") return false;
    this.stoppedBy = signal;
    if (this.phase === "running") void this.deliver(signal);
    else this.pull.abort();
    return true;
  }

  /** Resolves when it runs, or with false if it never will again. */
  async started(): Promise<boolean> {
    while (!this.seenRunning && this.phase !== "ended") {
      this.seenRunning =
        this.phase === "running" && (await this.runtime.inspect(this.name, "{{.State.Running}}")) === "true";
      if (!this.seenRunning) await sleep(SIGNAL_AGAIN_MS);
    }
    return this.phase !== "ended";
  }

  /** Its program and all that descends from that. */
  async processes(): Promise<number[]> {
    if (this.phase === "running" && !this.firstPid)
      this.firstPid = Number(await this.runtime.inspect(this.name, "{{.State.Pid}}"));
    return this.phase === "running" && this.firstPid ? withDescendants([this.firstPid]) : [];
  }

  warn(signal: string): boolean {
    if (this.phase === "running") void this.deliverWarning(signal);
    return this.phase === "running";
  }

  setPaused(paused: boolean): void {
    this.attached.setPaused?.(paused);
  }

  private async prepare(): Promise<void> {
    const { name, spec, context } = this;
    const { launch, account } = context;
    checkRights(spec, account, launch.node);
    const secrets = secretVariables(launch);
    const mounts = mountsOf(spec, context);
    const image = await this.obtainImage();
    if (!image || this.stoppedBy) return;
    const plan = { name, launch, spec, account, mounts, image };
    if (this.staging) mounts.push(...(await this.staging.stageIn(plan)));
    if (!this.stoppedBy) await this.create(plan, secrets);
  }

  /** With a login the image is always pulled, so that the registry decides who may have it. */
  private async obtainImage(): Promise<Image | undefined> {
    const { image, registryAuth } = this.spec;
    const { launch } = this.context;
    const login = registryAuth && {
      username: revealSecrets(registryAuth.username, launch),
      password: revealSecrets(registryAuth.password, launch),
    };
    const present = login ? undefined : await findImage(this.runtime, image);
    if (present || this.stoppedBy) return present;
    this.output("stderr", Buffer.from(`berth: pulling ${image}\n`));
    return pullImage(this.runtime, image, login, { signal: this.pull.signal });
  }

  private async create(plan: ContainerPlan, secrets: Record<string, string>): Promise<void> {
    const { runtime } = this;
    const { fileText, env, args } = routeVariables(variablesOf(runtime, plan, secrets), Object.keys(secrets));
    const file = join(runtime.directory, "variables");
    writeFileSync(file, fileText, { mode: 0o600 });
    const created = await runtime.call(createArguments(runtime, plan, [`--env-file=${file}`, ...args]), { env });
    rmSync(file);
    if (created.exitCode !== 0) throw this.failure("create", created.errorLine);
  }

  private async attach(): Promise<ContainerExit> {
    const { runtime, name, output } = this;
    const { stdio } = this.context;
    const interactive = stdio ? ["--interactive", ...runtime.withoutDetachKeys] : [];
    this.phase = "running";
    const attached = await runtime.call(["start", "--attach", ...interactive, name], {
      output,
      stdio,
      started: (running) => {
        this.attached = running;
      },
    });
    this.phase = "ended";
    const state = await runtime.inspect(name, "{{.State.Status}} {{.State.OOMKilled}} {{.State.ExitCode}}");
    const [status, killed, code] = state.split(" ");
    if (status === "created" || status === "configured") throw this.failure("start", attached.errorLine);
    // The command's own exit code may be that of a lost connection. One that lost its container is no success.
    const exitCode = status === "exited" || status === "stopped" ? Number(code) : attached.exitCode || 1;
    // Podman 4 misses it under cgroup v1, where its monitor leaves this file instead.
    return { exitCode, ranOutOfMemory: killed === "true" || existsSync(join(runtime.directory, "oom")) };
  }

  private async copyOut(path: string, to: string): Promise<string | undefined> {
    const { runtime, name } = this;
    const follow = runtime.name === "docker" ? ["--follow-link"] : [];
    const { exitCode, errorLine } = await runtime.call(["cp", ...follow, "--", `${name}:${path}`, to]);
    return exitCode === 0 || /no such|not find|not be found/i.test(errorLine) ? undefined : errorLine;
  }

  /** A container that is still starting cannot be signalled yet. */
  private async deliver(signal: StopSignal): Promise<void> {
    while (this.phase === "running" && this.stoppedBy === signal) {
      if ((await this.runtime.call(["kill", `--signal=${signal}`, this.name])).exitCode === 0) return;
      await sleep(SIGNAL_AGAIN_MS);
    }
  }

  private async deliverWarning(signal: string): Promise<void> {
    while (this.phase === "running" && !this.stoppedBy && !(await warnContainer(this.runtime, this.name, signal))) {
      await sleep(WARN_AGAIN_MS);
    }
  }

  private failure(step: string, errorLine: string): Unstartable {
    const { node } = this.context.launch;
    return new Unstartable(`${this.runtime.name} on node ${node} cannot ${step} the container: ${errorLine}`);
  }
}

/** PATH and the like are the image's, unless the job sets them. */
function variablesOf(runtime: Runtime, plan: ContainerPlan, secrets: Record<string, string>): Record<string, string> {
  const { launch, spec, account } = plan;
  const { gpus } = launch.order;
  return {
    ...(account && { HOME: INSIDE.scratch, USER: account.name, LOGNAME: account.name }),
    ...launch.payload.env,
    ...secrets,
    ...taskVariables(launch, { cwd: workingDirectory(plan), hostfile: INSIDE.hostfile }),
    BERTH_SCRATCH: INSIDE.scratch,
    BERTH_SOCKET: INSIDE.socket,
    // A container numbers its own devices from 0, unless it is privileged and sees them all.
    CUDA_VISIBLE_DEVICES: (spec.privileged ? gpus : [...gpus.keys()]).join(","),
    // CUDA's images set this to `all`, for which NVIDIA's hook would hand out every GPU of the node.
    NVIDIA_VISIBLE_DEVICES: (runtime.name === "docker" && gpus.join(",")) || "void",
  };
}

/**
 * A runtime signals only a container's first process, so the listeners are signalled from outside. That takes an engine
 * on this machine, and the right to: which root has, and rootless podman's owner. False if nothing has heard it yet.
 */
async function warnContainer(runtime: Runtime, name: string, signal: string): Promise<boolean> {
  const [first = "", id = ""] = (await runtime.inspect(name, "{{.State.Pid}} {{.Id}}")).split(" ");
  if (!(Number(first) > 0)) return false;
  const isInReach = runtime.name === "podman" || (IS_ROOT && id !== "" && readProc(`${first}/cgroup`).includes(id));
  if (!isInReach) return (await runtime.call(["kill", `--signal=${signal}`, name])).exitCode === 0;
  // An init would pass the signal on to its child, listening or not.
  return warnListeners(withDescendants([Number(first)]).slice(runtime.hasInit ? 1 : 0), signal).length > 0;
}

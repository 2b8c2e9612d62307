import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExecRequest } from "../../../model/job/session-spec.ts";
import { allPids, exitCodeOfSignal, isAlive, readProc, sendSignal, withDescendants } from "../../os/proc.ts";
import type { StopSignal } from "../control/host.ts";
import { openFileOf, type StdinReader } from "../processes/activity.ts";
import { Unstartable } from "../processes/unstartable.ts";
import type { ExecProcess } from "../sessions/exec-session.ts";
import { ATTEMPT_ENDED } from "../sessions/sessions.ts";
import type { Stdio } from "../sessions/stdio.ts";
import type { ContainerRun } from "./container.ts";
import { routeVariables } from "./variables.ts";

const POLL_MS = 50;

/** The runtime relays input through a pipe of its own. An engine in a virtual machine has other process ids. */
export async function containerReader(
  { runtime, name }: ContainerRun,
  attempt: number,
): Promise<StdinReader | undefined> {
  const pid = Number(await runtime.inspect(name, "{{.State.Pid}}"));
  const input = readProc(`${pid}/environ`).includes(`BERTH_ATTEMPT_ID=${attempt}\0`) ? openFileOf(pid, 0) : undefined;
  return input && { pid, input };
}

/**
 * An exec session's process in a container. Neither runtime's `exec` passes a signal on, so its processes are found
 * among the node's by a variable. One that drops the variable and its parent lasts until the container ends.
 */
export class ContainerExec implements ExecProcess {
  readonly gone: Promise<number>;

  private readonly id = randomUUID();
  /** Kept until there is a process to give it to. */
  private pending: NodeJS.Signals | undefined;
  private ended = false;

  constructor(container: ContainerRun, request: ExecRequest, stdio: Stdio) {
    this.gone = this.run(container, request, stdio).finally(() => {
      this.ended = true;
    });
  }

  stop(signal: StopSignal): void {
    this.send(signal);
  }

  send(signal: NodeJS.Signals): void {
    const members = this.ended ? [] : this.members();
    for (const pid of members) sendSignal(pid, signal);
    const wasWaiting = this.pending !== undefined;
    if (members.length > 0 || this.ended) return;
    if (this.pending !== "SIGKILL") this.pending = signal;
    if (!wasWaiting) setTimeout(() => this.sendPending(), POLL_MS);
  }

  private sendPending(): void {
    const signal = this.pending;
    this.pending = undefined;
    if (signal) this.send(signal);
  }

  private async run(container: ContainerRun, request: ExecRequest, stdio: Stdio): Promise<number> {
    const { runtime, name } = container;
    if (!(await container.started())) throw new Unstartable(ATTEMPT_ENDED);
    if (this.pending === "SIGTERM" || this.pending === "SIGKILL") return exitCodeOfSignal(this.pending);
    const { fileText, env, args } = routeVariables({ ...request.env, BERTH_EXEC: this.id }, []);
    const file = join(runtime.directory, `variables.${this.id}`);
    writeFileSync(file, fileText, { mode: 0o600 });
    const options = [
      ...(request.stdin || stdio.isTerminal ? ["--interactive"] : []),
      ...(stdio.isTerminal ? ["--tty"] : []),
      ...(request.cwd ? [`--workdir=${request.cwd}`] : []),
      ...runtime.withoutDetachKeys,
    ];
    const command = ["exec", ...options, `--env-file=${file}`, ...args, "--", name, ...request.command];
    const { exitCode } = await runtime.call(command, { env, stdio });
    rmSync(file, { force: true });
    for (let left = this.members(); left.length > 0; left = this.members()) {
      for (const pid of left) sendSignal(pid, "SIGKILL");
      await sleep(POLL_MS);
    }
    return exitCode;
  }

  members(): number[] {
    const marked = allPids().filter((pid) => readProc(`${pid}/environ`).includes(`BERTH_EXEC=${this.id}\0`));
    return withDescendants(marked).filter(isAlive);
  }
}

import type { Socket } from "node:net";
import { availableParallelism } from "node:os";
import type { AttemptId } from "../../../model/base/ids.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { FairLimiter } from "../../../platform/fairness/fair-limiter.ts";
import type { AttemptPort, Outputs, OwnListeners, SessionHeader, StagedOutFiles } from "../../ipc/messages.ts";
import type { Processes, ProcessWatcher, Running } from "../control/host.ts";
import type { TimeShares } from "../control/time-shares.ts";
import type { Captures } from "../output/captures.ts";
import { killMarked, markOf } from "../processes/marks.ts";
import { NO_LISTENERS } from "../processes/own-listeners.ts";
import { Scratch } from "../processes/scratch.ts";
import { refuseSession } from "../sessions/attachment.ts";
import { ATTEMPT_ENDED } from "../sessions/exec-sessions.ts";
import { ValueBudget } from "../staging/value-budget.ts";
import { Accounts } from "./account-lookup.ts";
import type { Caller } from "./api-relay.ts";
import { Cgroups } from "./cgroups.ts";
import { GpuFence } from "./gpu-fence.ts";
import type { Machine } from "./machine.ts";
import { Task } from "./task.ts";

const INSPECT_MS = 250;

/** Each mover is a process of Node, which counts against no task's memory. */
const MOVERS_PER_USER = Math.max(4, availableParallelism());

/** Runs attempts as processes or containers of this machine. */
export class LocalProcesses implements Processes {
  readonly enforcesMemory: boolean;

  private readonly machine: Machine;
  private readonly tasks = new Map<AttemptId, Task>();
  /** The scratch directories of ended attempts, in which results wait. */
  private readonly kept = new Map<AttemptId, string[]>();
  private inspectTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly nodeKey: number,
    private readonly captures: Captures,
    private readonly time: TimeShares,
    parts: Pick<Machine, "spawner" | "containers" | "bundles" | "apiRelay" | "execs" | "outputTurns">,
  ) {
    this.machine = {
      ...parts,
      scratch: new Scratch(nodeKey, parts.spawner),
      movers: new FairLimiter({ perUser: MOVERS_PER_USER }),
      values: new ValueBudget(),
      cgroups: Cgroups.open(nodeKey),
      gpuFence: GpuFence.open(nodeKey),
      accounts: new Accounts(),
      programs: new Map(),
    };
    this.enforcesMemory = this.machine.cgroups !== undefined;
  }

  killLeftovers(gone: () => void): void {
    killMarked(this.nodeKey, async () => {
      await this.machine.containers.removeLeftovers();
      this.removeCgroups();
      gone();
    });
  }

  start(launch: Launch, watcher: ProcessWatcher): Running {
    const { attempt, user } = launch.order;
    const task = new Task(this.machine, launch, this.captures.open(attempt, user), {
      ...watcher,
      ended: (end) => {
        this.tasks.delete(attempt);
        this.machine.values.settle(launch, end.harvest);
        if (end.directories) this.kept.set(attempt, end.directories);
        watcher.ended(end);
      },
    });
    this.tasks.set(attempt, task);
    this.inspectTimer ??= setTimeout(() => this.inspect(), INSPECT_MS);
    return task;
  }

  awaited(attempt: AttemptId): void {
    this.captures.find(attempt)?.pace.renew();
  }

  inContact(): void {
    this.captures.contact.heard();
  }

  connectSession({ attempt, session, sessionId }: SessionHeader, socket: Socket): void {
    const task = this.tasks.get(attempt);
    if (!task) return void refuseSession(socket, ATTEMPT_ENDED);
    this.time.noteRequest(task.user);
    const beganMs = performance.now();
    task.sessions.connect(session, socket, sessionId);
    this.time.charge(task.user, performance.now() - beganMs);
  }

  killSession(attempt: AttemptId, sessionId: string): void {
    this.tasks.get(attempt)?.sessions.kill(sessionId);
  }

  callerOf({ pid, uid }: { pid: number; uid: number }): Caller | undefined {
    const mark = markOf(pid, this.nodeKey);
    if (mark === undefined) return undefined;
    for (const [attempt, task] of this.tasks) if (task.owns(mark, uid)) return { attempt, user: task.user };
    return undefined;
  }

  async listenersOf({ attempt, port }: AttemptPort): Promise<OwnListeners> {
    return this.tasks.get(attempt)?.listenersOn(port) ?? NO_LISTENERS;
  }

  salvage(attempt: AttemptId): Outputs {
    return this.captures.salvage(attempt);
  }

  retain(exits: ({ attempt: AttemptId } & Outputs & StagedOutFiles)[]): void {
    this.captures.retain(exits);
    this.machine.bundles.retain(exits.map(({ attempt }) => attempt));
    for (const { attempt, directories } of exits) if (directories) this.kept.set(attempt, directories);
    this.machine.scratch.removeLeftovers(new Set([...this.kept.values()].flat()));
  }

  discard(attempt: AttemptId): void {
    this.captures.discard(attempt);
    this.machine.bundles.discard(attempt);
    this.machine.values.free(attempt);
    for (const directory of this.kept.get(attempt) ?? []) this.machine.scratch.remove(directory);
    this.kept.delete(attempt);
  }

  removeCgroups(): void {
    this.machine.cgroups?.removeAll();
    this.machine.gpuFence?.removeAll();
  }

  private inspect(): void {
    this.machine.programs.clear();
    for (const task of this.tasks.values()) task.inspect();
    this.inspectTimer = this.tasks.size > 0 ? setTimeout(() => this.inspect(), INSPECT_MS) : undefined;
  }
}

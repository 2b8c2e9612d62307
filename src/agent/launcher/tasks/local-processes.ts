import type { Socket } from "node:net";
import type { AttemptId } from "../../../model/base/ids.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import type { AttemptPort, CapturedStreams, OwnListeners, SessionHeader, StagedOutFiles } from "../../ipc/messages.ts";
import type { Processes, ProcessWatcher, Running } from "../control/host.ts";
import { killMarked, markOf } from "../processes/marks.ts";
import { NO_LISTENERS } from "../processes/own-listeners.ts";
import { refuseSession } from "../sessions/attachment.ts";
import { ATTEMPT_ENDED } from "../sessions/sessions.ts";
import type { Caller } from "./api-relay.ts";
import type { Machine } from "./machine.ts";
import { Task } from "./task.ts";

const INSPECT_MS = 250;

/** Runs attempts as processes or containers of this machine. */
export class LocalProcesses implements Processes {
  readonly enforcesMemory: boolean;

  private readonly tasks = new Map<AttemptId, Task>();
  /** The scratch directories of ended attempts, in which results wait. */
  private readonly kept = new Map<AttemptId, string[]>();
  private inspectTimer: NodeJS.Timeout | undefined;

  constructor(private readonly machine: Machine) {
    this.enforcesMemory = machine.cgroups !== undefined;
  }

  killLeftovers(gone: () => void): void {
    killMarked(this.machine.nodeKey, async () => {
      await this.machine.containers.removeLeftovers();
      this.removeCgroups();
      gone();
    });
  }

  start(launch: Launch, watcher: ProcessWatcher): Running {
    const { attempt, user } = launch.order;
    const task = new Task(this.machine, launch, this.machine.captures.open(attempt, user), {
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
    this.machine.captures.find(attempt)?.pace.renew();
  }

  inContact(): void {
    this.machine.captures.contact.heard();
  }

  connectSession({ attempt, session, sessionId }: SessionHeader, socket: Socket): void {
    const task = this.tasks.get(attempt);
    if (!task) return void refuseSession(socket, ATTEMPT_ENDED);
    this.machine.time.noteRequest(task.user);
    const beganMs = performance.now();
    task.sessions.connect(session, socket, sessionId);
    this.machine.time.charge(task.user, performance.now() - beganMs);
  }

  killSession(attempt: AttemptId, sessionId: string): void {
    this.tasks.get(attempt)?.sessions.kill(sessionId);
  }

  callerOf({ pid, uid }: { pid: number; uid: number }): Caller | undefined {
    const mark = markOf(pid, this.machine.nodeKey);
    if (mark === undefined) return undefined;
    for (const [attempt, task] of this.tasks) if (task.owns(mark, uid)) return { attempt, user: task.user };
    return undefined;
  }

  async listenersOf({ attempt, port }: AttemptPort): Promise<OwnListeners> {
    return this.tasks.get(attempt)?.listenersOn(port) ?? NO_LISTENERS;
  }

  salvage(attempt: AttemptId): CapturedStreams {
    return this.machine.captures.salvage(attempt);
  }

  retain(exits: ({ attempt: AttemptId } & CapturedStreams & StagedOutFiles)[]): void {
    this.machine.captures.retain(exits);
    this.machine.bundles.retain(exits.map(({ attempt }) => attempt));
    for (const { attempt, directories } of exits) if (directories) this.kept.set(attempt, directories);
    this.machine.scratch.removeLeftovers(new Set([...this.kept.values()].flat()));
  }

  discard(attempt: AttemptId): void {
    this.machine.captures.discard(attempt);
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

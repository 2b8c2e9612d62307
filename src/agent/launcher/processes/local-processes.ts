import type { AttemptId } from "../../../model/ids.ts";
import type { Containers } from "../containers/containers.ts";
import type { Depot } from "../files/depot.ts";
import type { Launch, ProcessEnd, Processes, Running } from "../host.ts";
import type { Outputs } from "../messages.ts";
import type { Captures } from "../output/captures.ts";
import { Accounts } from "./accounts.ts";
import { Cgroups } from "./cgroups.ts";
import { killMarked } from "./marks.ts";
import { Scratch } from "./scratch.ts";
import type { Spawner } from "./spawner.ts";
import { type Machine, Task } from "./task.ts";

const INSPECT_MS = 250;

/** Runs attempts as processes or containers of this machine. */
export class LocalProcesses implements Processes {
  readonly enforcesMemory: boolean;

  private readonly nodeKey: number;
  private readonly machine: Machine;
  private readonly captures: Captures;
  private readonly tasks = new Set<Task>();
  private inspectTimer: NodeJS.Timeout | undefined;

  constructor(nodeKey: number, spawner: Spawner, captures: Captures, containers: Containers, depot: Depot) {
    this.nodeKey = nodeKey;
    this.captures = captures;
    const scratch = new Scratch(nodeKey, spawner);
    const cgroups = Cgroups.open(nodeKey);
    this.machine = { spawner, scratch, containers, depot, cgroups, accounts: new Accounts(), programs: new Map() };
    this.enforcesMemory = this.machine.cgroups !== undefined;
  }

  killLeftovers(gone: () => void): void {
    killMarked(this.nodeKey, async () => {
      await this.machine.containers.removeLeftovers();
      this.machine.cgroups?.removeAll();
      this.machine.scratch.removeLeftovers();
      gone();
    });
  }

  start(launch: Launch, ended: (end: ProcessEnd) => void): Running {
    const task: Task = new Task(this.machine, launch, this.captures.open(launch.order.attempt), (end) => {
      this.tasks.delete(task);
      ended(end);
    });
    this.tasks.add(task);
    this.inspectTimer ??= setTimeout(() => this.inspect(), INSPECT_MS);
    return task;
  }

  salvage(attempt: AttemptId): Outputs {
    return this.captures.salvage(attempt);
  }

  retain(exits: ({ attempt: AttemptId } & Outputs)[]): void {
    this.captures.retain(exits);
    this.machine.depot.retain(exits.map(({ attempt }) => attempt));
  }

  discard(attempt: AttemptId): void {
    this.captures.discard(attempt);
    this.machine.depot.discard(attempt);
  }

  close(): void {
    this.machine.cgroups?.removeAll();
  }

  private inspect(): void {
    this.machine.programs.clear();
    for (const task of this.tasks) task.inspect();
    this.inspectTimer = this.tasks.size > 0 ? setTimeout(() => this.inspect(), INSPECT_MS) : undefined;
  }
}

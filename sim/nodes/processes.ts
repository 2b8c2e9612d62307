import type { Processes } from "../../src/agent/launcher/control/host.ts";
import { Captures } from "../../src/agent/launcher/output/captures.ts";
import type { Process } from "../engine/machine.ts";
import { fileOf, OUTPUT_DIRECTORY, OUTPUT_LIMIT_BYTES, SCRATCH } from "./results.ts";
import { Task, type TaskHost } from "./task.ts";

/** What a launcher starts and stops tasks with. */
export function processesOn(node: TaskHost, launcher: Process): Processes {
  const { world, tasks, disk } = node;
  const captures = new Captures({ disk, clock: launcher }, OUTPUT_DIRECTORY, OUTPUT_LIMIT_BYTES);
  return {
    enforcesMemory: true,
    killLeftovers(gone): void {
      if (tasks.size > 0) world.count("a new launcher kills what the last one left");
      for (const task of tasks) task.signal("SIGKILL");
      const look = (): unknown => launcher.after(5, tasks.size === 0 ? gone : look);
      look();
    },
    start: (launch, { ended }) => {
      const capture = captures.open(launch.order.attempt);
      const task = new Task(node, launch, { launcher, capture }, (end) =>
        world.clock.after(0, launcher, () => ended(end)),
      );
      tasks.add(task);
      world.note(node.name, () => `attempt ${launch.order.attempt} starts`);
      for (const observer of world.observers) observer.started?.(task);
      return task;
    },
    awaited: (attempt) => captures.find(attempt)?.pace.renew(),
    killSession(): void {},
    inContact: () => captures.contact.heard(),
    salvage: (attempt) => captures.salvage(attempt),
    discard(attempt): void {
      for (const observer of world.observers) observer.discarded?.(attempt);
      captures.discard(attempt);
      disk.remove(fileOf(attempt));
    },
    retain(exits): void {
      captures.retain(exits);
      const wanted = exits.map(({ attempt }) => fileOf(attempt));
      for (const name of disk.list(SCRATCH))
        if (!wanted.includes(`${SCRATCH}/${name}`)) disk.remove(`${SCRATCH}/${name}`);
    },
  };
}

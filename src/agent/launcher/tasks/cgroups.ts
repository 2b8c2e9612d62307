import { existsSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { succeeds } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { namePrefix } from "../../ipc/data-directory.ts";
import { type CgroupLocation, canMakeCgroups, ownCgroup, readControl, removeCgroups } from "../../os/own-cgroups.ts";
import { parsePids } from "../../os/proc.ts";

/** Under v2 a cgroup with children that have limits may hold no processes, so the daemons move into this one. */
const DAEMONS_LEAF = "berth-agent";

/** A cgroup that is still charged for more than this, for files in tmpfs perhaps, would cheat its next task. */
const REUSABLE_BELOW_BYTES = 2 * 1024 * 1024;

const MOST_IDLE = 256;

export interface Limits {
  memoryBytes: number | null;
  milliCpus: number;
}

/** One task's cgroup: a directory in each hierarchy. */
export interface Cgroup {
  name: string;
  /** A process joins by writing 0 to each. */
  joinFiles: string[];
  limits: Limits | undefined;
}

function write(directory: string, name: string, value: string | number): void {
  writeFileSync(join(directory, name), String(value));
}

/** Moves the daemons aside and turns the controllers on. This fails in a cgroup that others share or own. */
function delegate(place: CgroupLocation, daemons: number[]): CgroupLocation | undefined {
  const directory = basename(place.directory) === DAEMONS_LEAF ? dirname(place.directory) : place.directory;
  const lists = (file: string): boolean => readControl(directory, file).split(" ").includes("memory");
  if (!lists("cgroup.controllers")) return undefined;
  if (!lists("cgroup.subtree_control")) {
    const members = parsePids(readControl(directory, "cgroup.procs"));
    if (!members.every((pid) => daemons.includes(pid))) return undefined;
    const enabled = succeeds(() => {
      makeDirectorySync(join(directory, DAEMONS_LEAF));
      for (const pid of members) write(join(directory, DAEMONS_LEAF), "cgroup.procs", pid);
      write(directory, "cgroup.subtree_control", "+memory");
    });
    if (!enabled) return undefined;
    succeeds(() => write(directory, "cgroup.subtree_control", "+cpu"));
  }
  return { ...place, directory };
}

/** Cgroups for tasks, under the launcher's own. They are kept for reuse, as making one costs as much as a spawn. */
export class Cgroups {
  private readonly idle: Cgroup[] = [];
  private made = 0;

  /** Undefined where this process may not limit memory. */
  static open(nodeKey: number, procSelf?: string): Cgroups | undefined {
    const own = ownCgroup("memory", procSelf);
    const memory = own?.version === 2 ? delegate(own, [process.pid, process.ppid]) : own;
    if (!memory) return undefined;
    const prefix = namePrefix(nodeKey);
    const writable = ({ directory }: CgroupLocation): boolean => canMakeCgroups(directory, prefix);
    if (!writable(memory)) return undefined;
    const cpu = memory.version === 2 ? memory : ownCgroup("cpu", procSelf);
    return new Cgroups(memory, cpu?.version === memory.version && writable(cpu) ? cpu.directory : undefined, prefix);
  }

  private constructor(
    private readonly memory: CgroupLocation,
    private readonly cpuDirectory: string | undefined,
    private readonly prefix: string,
  ) {}

  acquire(limits: Limits): Cgroup {
    const fitsLeftoverCharge = (limits.memoryBytes ?? Number.POSITIVE_INFINITY) > 8 * REUSABLE_BELOW_BYTES;
    const cgroup = (fitsLeftoverCharge ? this.idle.pop() : undefined) ?? this.create();
    try {
      if (cgroup.limits?.memoryBytes !== limits.memoryBytes) this.limitMemory(cgroup, limits.memoryBytes);
      if (cgroup.limits?.milliCpus !== limits.milliCpus) this.weigh(cgroup, limits.milliCpus);
    } catch (error) {
      this.remove(cgroup.name);
      throw error;
    }
    cgroup.limits = limits;
    return cgroup;
  }

  /** Whether the kernel has killed one of its processes for want of memory since it was acquired. */
  ranOutOfMemory(cgroup: Cgroup): boolean {
    const events = this.read(cgroup, this.memory.version === 2 ? "memory.events" : "memory.oom_control");
    return Number(/^oom_kill (\d+)/m.exec(events)?.[1] ?? 0) > 0;
  }

  /** Takes back a cgroup that is empty. The count of kills cannot be reset, so one that had any is not used again. */
  release(cgroup: Cgroup, ranOutOfMemory: boolean): void {
    const usage = this.read(cgroup, this.memory.version === 2 ? "memory.current" : "memory.usage_in_bytes");
    const isClean = !ranOutOfMemory && Number(usage) < REUSABLE_BELOW_BYTES;
    if (isClean && this.idle.length < MOST_IDLE) this.idle.push(cgroup);
    else this.remove(cgroup.name);
  }

  /** Removes this node's empty cgroups, those of earlier launchers too. */
  removeAll(): void {
    this.idle.length = 0;
    for (const parent of this.parents()) removeCgroups(parent, this.prefix);
  }

  private parents(): string[] {
    return [...new Set([this.memory.directory, this.cpuDirectory ?? this.memory.directory])];
  }

  private create(): Cgroup {
    const name = `${this.prefix}${process.pid}-${++this.made}`;
    for (const parent of this.parents()) makeDirectorySync(join(parent, name));
    // Moving one thread through `tasks` skips the machine-wide lock that makes `cgroup.procs` slow.
    const joinFile = this.memory.version === 2 ? "cgroup.procs" : "tasks";
    return { name, joinFiles: this.parents().map((parent) => join(parent, name, joinFile)), limits: undefined };
  }

  private remove(name: string): void {
    for (const parent of this.parents()) succeeds(() => rmdirSync(join(parent, name)));
  }

  private read(cgroup: Cgroup, file: string): string {
    return readControl(join(this.memory.directory, cgroup.name), file);
  }

  private limitMemory(cgroup: Cgroup, bytes: number | null): void {
    const directory = join(this.memory.directory, cgroup.name);
    if (this.memory.version === 2) {
      write(directory, "memory.max", bytes ?? "max");
      succeeds(() => write(directory, "memory.swap.max", bytes === null ? "max" : 0));
      succeeds(() => write(directory, "memory.oom.group", 1));
      return;
    }
    // The limit with swap may never be below the one without. A kernel that does not count swap is told not to use it.
    const countsSwap = existsSync(join(directory, "memory.memsw.limit_in_bytes"));
    if (countsSwap) write(directory, "memory.memsw.limit_in_bytes", -1);
    write(directory, "memory.limit_in_bytes", bytes ?? -1);
    if (countsSwap) write(directory, "memory.memsw.limit_in_bytes", bytes ?? -1);
    else write(directory, "memory.swappiness", 0);
  }

  /** One CPU weighs as much as one process outside any cgroup. A weight is a courtesy, so it never fails a task. */
  private weigh(cgroup: Cgroup, milliCpus: number): void {
    if (!this.cpuDirectory) return;
    const directory = join(this.cpuDirectory, cgroup.name);
    const [file, perCpu, least, most] =
      this.memory.version === 2
        ? (["cpu.weight", 100, 1, 10_000] as const)
        : (["cpu.shares", 1024, 2, 262_144] as const);
    succeeds(() => write(directory, file, Math.min(most, Math.max(least, Math.round((milliCpus * perCpu) / 1000)))));
  }
}

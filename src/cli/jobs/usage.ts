import { formatSize } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import type { AttemptView, JobView, TaskView } from "../../model/wire/views.ts";
import { roughDuration } from "../../wording/values.ts";
import type { Cell } from "../terminal/table.ts";

/** What a job's tasks used, against what it asked for. */

const MIB = 1024 * 1024;

function describeCpu(attempts: AttemptView[], { cpus = 0 }: JobView["resources"]): string | undefined {
  let [cpuMs, heldMs] = [0, 0];
  for (const attempt of attempts) {
    if (attempt.cpuMs === null || !attempt.startedAt || !attempt.endedAt) continue;
    cpuMs += attempt.cpuMs;
    heldMs += Date.parse(attempt.endedAt) - Date.parse(attempt.startedAt);
  }
  if (heldMs <= 0 || cpus === 0) return undefined;
  const percent = Math.round((100 * cpuMs) / (heldMs * cpus));
  return `${roughDuration(cpuMs)} in ${roughDuration(heldMs)}: ${percent}% of the ${counted(cpus, "CPU")} asked for`;
}

function describeMemory(attempts: AttemptView[], { memory = 0 }: JobView["resources"]): string | undefined {
  const peak = attempts.reduce((most, { peakMemory }) => Math.max(most, peakMemory ?? 0), 0);
  if (peak === 0) return undefined;
  if (memory === 0) return `${formatSize(peak)}; none was asked for`;
  return `${formatSize(peak)}: ${Math.round((100 * peak) / memory)}% of the ${formatSize(memory)} asked for`;
}

/** A killed task's peak is its limit, so what it needs is unknown. Doubling finds that out in few tries. */
function adviseOnMemory(job: JobView, tasks: TaskView[]): string | undefined {
  const killed = tasks.filter((task) => task.attempts.at(-1)?.reason === "memory");
  const last = killed[0]?.attempts.at(-1);
  if (!last) return undefined;
  const { memory = 0 } = job.resources;
  const others = killed.length > 1 ? ` and ${counted(killed.length - 1, "other")} were` : " was";
  const who = job.taskCount === 1 ? "it was" : `task ${killed[0]?.index}${others}`;
  const where = memory > 0 ? `at the limit of ${formatSize(memory)}` : `when ${last.node} ran out`;
  const wanted = Math.ceil((2 * (memory || (last.peakMemory ?? 512 * MIB))) / MIB) * MIB;
  return `${who} killed for memory ${where}; try --memory ${formatSize(wanted)}`;
}

/** `sample` is its first tasks, and `failed` its first failed ones. */
export function usageFields(job: JobView, sample: TaskView[], failed: TaskView[]): [name: string, value: Cell][] {
  const attempts = sample.flatMap((task) => task.attempts);
  const scope = sample.length < job.taskCount ? ` (its first ${sample.length} tasks)` : "";
  const [cpu, memory] = [describeCpu(attempts, job.resources), describeMemory(attempts, job.resources)];
  return [
    ["CPU time", cpu && cpu + scope],
    ["peak memory", memory && memory + scope],
    ["advice", adviseOnMemory(job, failed)],
  ];
}

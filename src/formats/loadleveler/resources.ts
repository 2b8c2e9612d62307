import { LIMITS } from "../../model/base/limits.ts";
import { fail } from "../../model/base/refusal.ts";
import { isReservedResourceName } from "../../model/base/resources.ts";
import type { JobSpec, Needs } from "../../model/job/spec.ts";
import { labelsFor } from "../batch/cluster.ts";
import { asNodeGroups, layOut, type Span } from "../batch/layout.ts";
import { parseCount, parseName } from "../batch/values.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Step } from "./statements.ts";

const LONGEST_WARNING_MS = 3_600_000;
const WORD_BYTES = 4;

/** Undefined for no limit. A bare number is seconds. */
function parseLimit(text: string): number | undefined {
  if (/^(unlimited|rlim_infinity)?$/i.test(text)) return undefined;
  if (!/^\d+(:\d+){0,2}(\.\d+)?$/.test(text)) fail(`${JSON.stringify(text)} is not a limit; write seconds, or H:MM:SS`);
  const limitMs = Math.ceil(text.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1000);
  return limitMs > 0 && limitMs <= LIMITS.durationMs ? limitMs : fail("a limit is more than 0 and at most 100 years");
}

/** `hard[,soft]`: the soft limit is a signal. */
function parseLimits(text: string): Pick<JobSpec, "timeLimitMs" | "warning"> {
  const [timeLimitMs, softMs] = text.split(",").map((part) => parseLimit(part.trim()));
  const leadMs = timeLimitMs && softMs ? timeLimitMs - softMs : 0;
  if (leadMs > LONGEST_WARNING_MS) fail("the soft limit is at most an hour before the hard one");
  return { timeLimitMs, warning: leadMs > 0 ? { signal: "SIGXCPU", leadMs } : undefined };
}

function parseMemory(text: string): number {
  const [, amount, prefix = "", unit] =
    /^(\d+(?:\.\d+)?)\s*(?:([kmgt]?)([bw]))?$/i.exec(text) ??
    fail(`${JSON.stringify(text)} is not like 500 mb or 2 gb`);
  const power = unit ? ["", "k", "m", "g", "t"].indexOf(prefix.toLowerCase()) : 2;
  const bytes = Math.ceil(Number(amount) * 1024 ** power * (unit?.toLowerCase() === "w" ? WORD_BYTES : 1));
  return bytes > 2 ** 50 ? fail(`${text} is more than any node has`) : bytes;
}

/** `ConsumableCpus(4) ConsumableMemory(2 gb) GPUs(1) licence(2)`, by Berth's names. */
function parseAmounts(text: string): Map<string, number> {
  const item = /([A-Za-z][\w.-]{0,127})\s*\(\s*([^()]*?)\s*\)/g;
  if (text.replace(item, "").trim()) fail("write it like ConsumableCpus(4) ConsumableMemory(2 gb)");
  return new Map(
    [...text.matchAll(item)].flatMap(([, name = "", amount = ""]): [string, number][] => {
      if (/^ConsumableCpus$/i.test(name)) return [["cpus", parseCount(amount)]];
      if (/^ConsumableMemory$/i.test(name)) return [["memory", parseMemory(amount)]];
      if (/^Consumable(Virtual|LargePage)Memory$/i.test(name)) return [];
      if (/^(Consumable)?gpus?$/i.test(name)) return [["gpus", parseCount(amount, 0)]];
      return isReservedResourceName(name) ? fail(`${name} is a reserved name`) : [[name, parseCount(amount, 0)]];
    }),
  );
}

function parseNodes(text: string): Span {
  const [least, most] = text.split(",");
  const min = least?.trim() ? parseCount(least) : 1;
  const max = most === undefined ? min : parseCount(most);
  return min > max ? fail(`the least, ${min}, is more than the most, ${max}`) : { min, max };
}

function parseRequirements(text: string, context: ReadContext): Needs["on"] {
  const features = text.split("&&").map((test) => {
    const [, key = "", value = ""] =
      /^[\s(]*(Feature|Machine|Arch)\s*==\s*"([^"]+)"[\s)]*$/i.exec(test) ??
      fail(`not supported: ${test.trim()}; only Feature, Machine and Arch can be tested, with == and &&`);
    const label = { machine: "hostname=", arch: "arch=" }[key.toLowerCase()] ?? "";
    return `${label}${parseName(value)}`;
  });
  return labelsFor(features, context);
}

function readNeeds(step: Step): (tasks: number) => Needs {
  const perTask = step.read("resources", parseAmounts) ?? new Map<string, number>();
  const perNode = step.read("node_resources", parseAmounts) ?? new Map<string, number>();
  const pinned = step.read("task_affinity", (text) => {
    const [, count = "1"] = /^(?:core|cpu)\s*(?:\((.*)\))?$/i.exec(text) ?? fail("write it like core(2)");
    return parseCount(count);
  });
  const cpusPerTask = pinned ?? step.read("parallel_threads", parseCount) ?? 1;
  if (!perTask.has("cpus") && !perNode.has("cpus")) perTask.set("cpus", cpusPerTask);
  const names = [...perTask.keys(), ...perNode.keys()];
  return (tasks) => {
    const amounts = names.map((name) => [name, (perTask.get(name) ?? 0) * tasks + (perNode.get(name) ?? 0)] as const);
    const { cpus, memory, gpus, ...others } = Object.fromEntries(amounts);
    return { cpus, memory, gpus, resources: Object.keys(others).length > 0 ? others : undefined };
  };
}

/** What a step books, and for how long. */
export function readResources(step: Step, context: ReadContext): { spec: JobSpec; tasksPerNode: number[] } {
  step.read("job_type", (type) => /^(serial|parallel|mpich)$/i.test(type) || fail(`not supported: ${type}`));
  // A serial step may follow a parallel one, and inherit counts that do not apply to it.
  const isSerial = /^serial$/i.test(step.text("job_type") ?? "");
  const counted = <T>(keyword: string, parse: (text: string) => T): T | undefined =>
    isSerial ? undefined : step.read(keyword, parse);
  const request = {
    nodes: counted("node", parseNodes),
    tasks: counted("total_tasks", parseCount),
    tasksPerNode: counted("tasks_per_node", parseCount),
    needsOf: readNeeds(step),
  };
  if (request.tasks && request.tasksPerNode)
    step.read("total_tasks", () => fail("it cannot be given with tasks_per_node"));
  const tasksPerNode = step.withLocation(() => layOut(request, context), "node");
  const exclusive = step.read("node_usage", (usage) =>
    /^(shared|not_shared)$/i.test(usage) ? /^not/i.test(usage) : fail("write shared or not_shared"),
  );
  const spec: JobSpec = {
    ...asNodeGroups(tasksPerNode.map(request.needsOf)),
    ...step.read("wall_clock_limit", parseLimits),
    on: step.read("requirements", (text) => parseRequirements(text, context)),
    exclusive: exclusive || undefined,
  };
  return { spec, tasksPerNode };
}

import { fail, InputError } from "../../model/base/refusal.ts";
import { isReservedResourceName } from "../../model/base/resources.ts";
import { parseHosts } from "../../model/job/slurm-names.ts";
import type { JobSpec, Needs } from "../../model/job/spec.ts";
import { labelsFor } from "../batch/cluster.ts";
import { asNodeGroups, layOut } from "../batch/layout.ts";
import { parseCount, parseName } from "../batch/values.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Options, Origin } from "./options.ts";
import { MEGABYTE, parseDevices, parseMegabytes, parseNodes } from "./values.ts";

type Devices = ReturnType<typeof parseDevices>;

const MEMORY_VARIABLES = { mem: "NODE", "mem-per-cpu": "CPU", "mem-per-gpu": "GPU" };
const MEMORY_OPTIONS = Object.keys(MEMORY_VARIABLES);

/** `gpu:a100:2,fpga` */
export function parseCounted(text: string): Map<string, Devices> {
  const items = /^none$/i.test(text) ? [] : text.split(",").filter(Boolean);
  return new Map(
    items.map((item) => {
      const [, name = "", rest = ""] = /^(?:gres[:/])?([A-Za-z][\w.-]{0,127})(?::(.+))?$/.exec(item) ?? [];
      if (!name || (name !== "gpu" && isReservedResourceName(name))) fail(`${JSON.stringify(item)} is not like gpu:2`);
      return [name, parseDevices(rest)];
    }),
  );
}

function countsOf(counted: Map<string, Devices> | undefined): Needs["resources"] {
  const others = [...(counted ?? [])].filter(([name]) => name !== "gpu");
  return others.length > 0 ? Object.fromEntries(others.map(([name, { count }]) => [name, count])) : undefined;
}

export function readTasksPerNode(options: Options): number | undefined {
  return options.read(options.latest("ntasks-per-node", "tasks-per-node") ?? "", parseCount);
}

/** What a node needs for so many of the job's tasks. */
function readNeeds(options: Options): (tasks: number, nodes: number) => Needs {
  const [cpusPerTask, cpusPerGpu, leastCpus] = ["cpus-per-task", "cpus-per-gpu", "mincpus"].map((name) =>
    options.read(name, parseCount),
  );
  const gres = options.read("gres", parseCounted, InputError);
  const [perTask, perNode, inAll] = ["gpus-per-task", "gpus-per-node", "gpus"].map((name) =>
    options.read(name, parseDevices),
  );
  const devices = perTask ?? perNode ?? gres?.get("gpu") ?? inAll;
  const memoryOption = options.latest(...MEMORY_OPTIONS) ?? "";
  const megabytes = options.read(memoryOption, parseMegabytes);

  return (tasks, nodes) => {
    const gpus = Math.ceil((devices?.count ?? 0) * (perTask ? tasks : devices === inAll ? 1 / nodes : 1));
    const forTasks = (cpusPerTask ?? 1) * (options.has("overcommit") ? 1 : tasks);
    const cpus = Math.max(forTasks, leastCpus ?? 1, (cpusPerGpu ?? 0) * gpus);
    const times = { "mem-per-cpu": cpus, "mem-per-gpu": gpus }[memoryOption] ?? 1;
    return {
      // Left unsaid, a queue may give a GPU's share of the CPUs.
      cpus: cpus === 1 && !cpusPerTask ? undefined : cpus,
      memory: (megabytes && megabytes * times * MEGABYTE) || undefined,
      gpus: gpus || undefined,
      gpuModels: gpus > 0 && devices?.model ? [devices.model] : undefined,
      resources: countsOf(gres),
    };
  };
}

/** A command line may replace a script's way of asking for memory, but neither may use two. */
export function refuseTwoMemories(options: Options): void {
  const [first, second] = MEMORY_OPTIONS.filter((name) => options.has(name));
  if (second) options.read(second, () => fail(`it cannot be given with --${first}`), InputError);
}

function readLabels(options: Options, context: ReadContext): Needs["on"] {
  const checkExcluded = (text: string): void => {
    const hosts = parseHosts(text);
    const present = hosts.length > 0 && context.cluster?.()?.nodes.find(({ name }) => hosts.includes(name));
    if (present) fail(`not supported: keeping off the node ${present.name}; choose the others with --constraint`);
    options.originOf("exclude")?.warn("--exclude is ignored, and refused where it names a node of the cluster");
  };
  const parseConstraint = (text: string): Needs["on"] => {
    if (/[|[(*]/.test(text)) fail("not supported: alternatives and counts of features; join features with &");
    return labelsFor(text.split(/[&,]/).filter(Boolean).map(parseName), context);
  };
  options.read("exclude", checkExcluded, InputError);
  return options.read("constraint", parseConstraint, InputError);
}

function variablesOf(options: Options, tasksPerNode: number[]): Record<string, string> {
  const perNode = readTasksPerNode(options);
  const tasks = options.has("ntasks") || perNode ? tasksPerNode.reduce((total, count) => total + count) : undefined;
  const memory = options.latest(...MEMORY_OPTIONS) as keyof typeof MEMORY_VARIABLES | undefined;
  const values = {
    NTASKS: tasks,
    NPROCS: tasks,
    NTASKS_PER_NODE: perNode,
    CPUS_PER_TASK: options.read("cpus-per-task", parseCount),
    CPUS_PER_GPU: options.text("cpus-per-gpu"),
    GPUS: options.text("gpus"),
    GPUS_PER_NODE: options.text("gpus-per-node"),
    GPUS_PER_TASK: options.text("gpus-per-task"),
    OVERCOMMIT: options.has("overcommit") ? 1 : undefined,
    ...(memory && { [`MEM_PER_${MEMORY_VARIABLES[memory]}`]: options.read(memory, parseMegabytes) }),
  };
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [[`SLURM_${name}`, String(value)]])),
  );
}

/** The nodes that a job books, and the variables that tell its script of them. `whole` is the script's own place. */
export function readResources(
  options: Options,
  whole: Origin,
  context: ReadContext,
): { spec: JobSpec; tasksPerNode: number[]; env: Record<string, string> } {
  const hosts = [...new Set(options.read("nodelist", parseHosts))];
  const asked = options.read("nodes", parseNodes);
  const nodes = asked ?? (hosts.length > 0 ? { min: hosts.length, max: hosts.length } : undefined);
  if (nodes && hosts.length > nodes.max) {
    options.read("nodelist", () => fail(`it names more nodes than --nodes, ${nodes.max}`), InputError);
  }
  const request = {
    nodes: nodes && { min: Math.max(nodes.min, hosts.length), max: nodes.max },
    tasks: options.read("ntasks", parseCount),
    tasksPerNode: readTasksPerNode(options),
    needsOf: readNeeds(options),
  };
  const decisive = options.latest("nodes", "ntasks", "nodelist");
  const lay = (): number[] => layOut(request, context);
  const tasksPerNode = decisive ? (options.read(decisive, lay, InputError) as number[]) : lay();
  if (tasksPerNode.length < (nodes?.min ?? 1)) {
    (options.originOf("nodes") ?? whole).warn(`it gets only as many nodes as it has tasks, ${tasksPerNode.length}`);
  }

  const licences = countsOf(options.read("licenses", parseCounted, InputError));
  const needs = tasksPerNode.map((tasks, rank): Needs => {
    const own = request.needsOf(tasks, tasksPerNode.length);
    if (rank === 0 && licences) own.resources = { ...own.resources, ...licences };
    return hosts[rank] ? { ...own, on: { hostname: hosts[rank] } } : own;
  });
  const spec = asNodeGroups(needs);
  const labels = readLabels(options, context);
  if (labels) spec.on = { ...labels, ...spec.on };
  // To Slurm, no memory is all of a node's. `--exclusive=user` lets jobs share a node.
  const wantsAllMemory = options.latest(...MEMORY_OPTIONS) === "mem" && options.read("mem", parseMegabytes) === 0;
  if (options.text("exclusive"))
    options.originOf("exclusive")?.warn("the job gets whole nodes, as with --exclusive alone");
  if (options.has("exclusive") || wantsAllMemory) spec.exclusive = true;
  return { spec, tasksPerNode, env: variablesOf(options, tasksPerNode) };
}

import { DEFAULT_PARTITION, partitionOf } from "../../formats/batch/cluster.ts";
import type { Grammar, Options } from "../../formats/slurm/options.ts";
import { formatHosts, parseHosts } from "../../model/job/slurm-names.ts";
import type { NodeView, QueueView } from "../../model/wire/views.ts";
import { print } from "../terminal/output.ts";
import { type Column, type Field, printRows, readColumns } from "./columns.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { dateLine, megabytes, NULL, shortClock } from "./notation.ts";

const GRAMMAR: Grammar = {
  honoured: "o,format= O,Format= l,long N,Node n,nodes= h,noheader p,partition= t,states= s,summarize",
  redundant: "a,all e,exact hide local noconvert v,verbose",
  refused: "M,clusters= d,dead i,iterate= json R,list-reasons T,reservation r,responding S,sort= yaml",
};

const SHORT_STATES = {
  idle: "idle",
  mixed: "mix",
  allocated: "alloc",
  draining: "drng",
  drained: "drain",
  down: "down",
};

type NodeState = keyof typeof SHORT_STATES;

/** Every queue can use every node, so each partition lists them all. */
interface Row {
  queue: QueueView;
  nodes: NodeView[];
}

export function nodeState({ state, attempts, used, capacity }: NodeView): NodeState {
  if (state === "draining" || state === "drained") return state;
  if (state !== "ready") return "down";
  return attempts === 0 ? "idle" : (used.cpus ?? 0) < (capacity.cpus ?? 0) ? "mixed" : "allocated";
}

export function featuresOf({ labels }: NodeView): string {
  const own = Object.entries(labels).filter(([key]) => key !== "hostname" && key !== "arch");
  return own.map(([key, value]) => (value === "true" || value === "" ? key : `${key}=${value}`)).join(",") || NULL;
}

export function gresOf({ gpus }: NodeView): string {
  return gpus.length > 0 ? `gpu:${gpus.length}` : NULL;
}

/** Allocated, idle, other and total. */
function tally(nodes: NodeView[], count: (node: NodeView) => [used: number, total: number]): number[] {
  let [allocated, idle, all] = [0, 0, 0];
  for (const node of nodes) {
    const [used, total] = count(node);
    allocated += used;
    if (node.state === "ready") idle += total - used;
    all += total;
  }
  return [allocated, idle, all - allocated - idle, all];
}

const starIfDefault = (partition: string): string => (partition === DEFAULT_PARTITION ? `${partition}*` : partition);
const cpusOf = ({ cpus = 0 }: NodeView["used"]): number => Math.ceil(cpus);
const tallyNodes = ({ nodes }: Row): number[] => tally(nodes, ({ attempts }) => [Math.sign(attempts), 1]);
const tallyCpus = ({ nodes }: Row): number[] => tally(nodes, ({ used, capacity }) => [cpusOf(used), cpusOf(capacity)]);
const ofNode =
  (value: (node: NodeView) => string | number) =>
  ({ nodes: [node] }: Row): string | number =>
    node ? value(node) : "n/a";

/** These describe a row's nodes together. Nodes share a row if they agree in every other field. */
const TOTALS: Field<Row>[] = [
  ["D", "nodes", "NODES", ({ nodes }) => nodes.length],
  ["N", "nodelist", "NODELIST", ({ nodes }) => formatHosts(nodes.map(({ name }) => name))],
  ["A", "nodeai", "NODES(A/I)", (row) => tallyNodes(row).slice(0, 2).join("/")],
  ["F", "nodeaiot", "NODES(A/I/O/T)", (row) => tallyNodes(row).join("/")],
  ["C", "cpusstate", "CPUS(A/I/O/T)", (row) => tallyCpus(row).join("/")],
];

const FIELDS: Field<Row>[] = [
  ...TOTALS,
  ["P", "partition", "PARTITION", ({ queue }) => starIfDefault(partitionOf(queue.name))],
  ["R", "partitionname", "PARTITION", ({ queue }) => partitionOf(queue.name)],
  ["a", "available", "AVAIL", ({ queue }) => (queue.state === "active" ? "up" : "drain")],
  ["l", "time", "TIMELIMIT", ({ queue }) => (queue.maxTimeMs === null ? "infinite" : shortClock(queue.maxTimeMs))],
  ["t", "statecompact", "STATE", ofNode((node) => SHORT_STATES[nodeState(node)])],
  ["T", "statelong", "STATE", ofNode(nodeState)],
  ["n", "nodehost", "HOSTNAMES", ofNode(({ name }) => name)],
  ["o", "nodeaddr", "NODE_ADDR", ofNode(({ address }) => address)],
  ["c", "cpus", "CPUS", ofNode(({ capacity }) => cpusOf(capacity))],
  ["m", "memory", "MEMORY", ofNode(({ capacity }) => megabytes(capacity.memory))],
  ["", "allocmem", "ALLOCMEM", ofNode(({ used }) => megabytes(used.memory))],
  ["f", "features", "AVAIL_FEATURES", ofNode(featuresOf)],
  ["G", "gres", "GRES", ofNode(gresOf)],
  ["", "gresused", "GRES_USED", ofNode(({ used }) => `gpu:${used.gpus ?? 0}`)],
];

function usualFormat(options: Options, queues: QueueView[], nodes: NodeView[]): string {
  const partition = Math.max(9, ...queues.map(({ name }) => partitionOf(name).length));
  const node = Math.max(8, ...nodes.map(({ name }) => name.length));
  if (options.has("summarize")) return `%${partition}P %.5a %.10l %.16F %N`;
  if (options.has("Node"))
    return `%${node}N %.6D %.${partition}P ${options.has("long") ? "%.11T %.4c %.6m %f" : "%6t"}`;
  if (options.has("long")) return `%${partition}P %.5a %.10l %.6D %.11T %N`;
  return process.env.SINFO_FORMAT || `%${partition}P %.5a %.10l %.6D %.6t %N`;
}

function gather(rows: Row[], columns: Column<Row>[]): Row[] {
  const own = columns.filter(({ field }) => !TOTALS.includes(field));
  const groups = new Map<string, { queue: QueueView; nodes: Set<NodeView> }>();
  for (const row of rows) {
    const key = JSON.stringify(own.map(({ field }) => field[3](row)));
    const group = groups.get(key) ?? { queue: row.queue, nodes: new Set() };
    for (const node of row.nodes) group.nodes.add(node);
    groups.set(key, group);
  }
  return [...groups.values()].map(({ queue, nodes }) => ({ queue, nodes: [...nodes] }));
}

async function run(invocation: Invocation): Promise<number> {
  const options = invocation.options(GRAMMAR);
  const [partitions, names] = [options.list("partition"), options.read("nodes", parseHosts)];
  const states = options.list("states")?.map((state) => state.toLowerCase());
  const berth = await invocation.berth();
  const [allQueues, allNodes] = await Promise.all([berth.queues(), berth.nodes()]);
  const queues = allQueues.filter(({ leaf, name }) => leaf && (partitions?.includes(partitionOf(name)) ?? true));
  const isWanted = (state: NodeState): boolean =>
    states?.some((word) => [state, SHORT_STATES[state], "all"].includes(word)) ?? true;
  const nodes = allNodes.filter((node) => (names?.includes(node.name) ?? true) && isWanted(nodeState(node)));
  const columns = readColumns(options, FIELDS, usualFormat(options, queues, nodes));
  const rowsOf = (queue: QueueView): Row[] =>
    nodes.length > 0 ? nodes.map((node) => ({ queue, nodes: [node] })) : [{ queue, nodes }];
  const rows = options.has("Node")
    ? nodes.flatMap((node) => queues.map((queue) => ({ queue, nodes: [node] })))
    : gather(queues.flatMap(rowsOf), columns);
  if (options.has("long") && !options.has("noheader")) print(dateLine());
  await printRows(rows, columns, options);
  return 0;
}

export const sinfo: CommandDefinition = { grammar: GRAMMAR, operands: "", run };

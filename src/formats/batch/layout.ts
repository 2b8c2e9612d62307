import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec, Needs } from "../../model/job/spec.ts";
import type { ReadContext } from "../syntax/context.ts";

/** Both formats count tasks, which are processes that the script starts. Berth books nodes, and what each needs. */

export interface Span {
  min: number;
  max: number;
}

export interface TaskRequest {
  nodes?: Span | undefined;
  tasks?: number | undefined;
  /** With `tasks`, the most on a node. */
  tasksPerNode?: number | undefined;
  needsOf(tasks: number, nodes: number): Needs;
}

export function spread(tasks: number, nodes: number): number[] {
  return Array.from({ length: nodes }, (_, node) => Math.floor(tasks / nodes) + (node < tasks % nodes ? 1 : 0));
}

/** The fewest nodes in the span that the cluster could give those tasks. If no number will do, the job waits. */
function fewestNodes(tasks: number, { min, max }: Span, { needsOf }: TaskRequest, context: ReadContext): number {
  const machines = min < Math.min(max, tasks) ? (context.cluster?.()?.nodes ?? []) : [];
  for (let nodes = min; nodes <= Math.min(max, tasks, machines.length); nodes++) {
    const { cpus = 1, memory = 0, gpus = 0 } = needsOf(Math.ceil(tasks / nodes), nodes);
    const wanted = Object.entries({ cpus, memory, gpus });
    const fitting = machines.filter(({ capacity }) => wanted.every(([name, least]) => (capacity[name] ?? 0) >= least));
    if (fitting.length >= nodes) return nodes;
  }
  return min;
}

/** How many tasks each node gets. */
export function layOut(request: TaskRequest, context: ReadContext): number[] {
  const { nodes = { min: 1, max: LIMITS.nodesPerGang }, tasks, tasksPerNode } = request;
  const min = Math.max(nodes.min, tasks && tasksPerNode ? Math.ceil(tasks / tasksPerNode) : 1);
  if (min > LIMITS.nodesPerGang)
    throw new InputError(`a job may have at most ${LIMITS.nodesPerGang} nodes, not ${min}`);
  if (tasks === undefined) return new Array<number>(min).fill(tasksPerNode ?? 1);
  if (min > nodes.max)
    throw new InputError(`${tasks} tasks at ${tasksPerNode} a node need ${min} nodes, not ${nodes.max}`);
  return spread(tasks, Math.min(tasks, fewestNodes(tasks, { min, max: nodes.max }, request, context)));
}

/** The first node runs the command, and the job ends with it. The others hold their resources for what it starts. */
export function asNodeGroups(needs: Needs[]): JobSpec {
  if (needs.length === 1) return needs[0] as Needs;
  const groups: NonNullable<JobSpec["groups"]> = [{ ...needs[0], nodes: 1 }];
  let previous: string | undefined;
  for (const each of needs.slice(1)) {
    const [last, key] = [groups.at(-1), JSON.stringify(each)];
    if (last && key === previous) last.nodes++;
    else groups.push({ ...each, nodes: 1, idle: true });
    previous = key;
  }
  return { groups, stopWhen: "master-done" };
}

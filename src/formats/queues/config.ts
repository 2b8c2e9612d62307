import { checkQueues } from "../../model/queue/checks.ts";
import { type PlacementRule, type QueueSpec, type QueuesConfig, queuesConfigSchema } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, ignored, include, originOf, readFields, type Table, validate } from "../syntax/table.ts";
import { readRule } from "./placement.ts";
import { noEviction, queueFields } from "./queue.ts";
import type { Dialect } from "./quotas.ts";

/** The top of a file, or a partition: the root queue's settings beside those of the whole tree. */
type Top = QueueSpec & { placement: PlacementRule[]; preempts: boolean };

const PREEMPTION_FIELDS: Table<Top> = {
  enabled: (field) => ({ preempts: field.boolean() }),
  quotapreemptionenabled: (field) => (field.boolean() ? noEviction(field) : {}),
};

const NODE_SORT_FIELDS: Table<Top> = {
  type: (field) => ({ nodeOrder: field.choice(["fair", "binpacking"]) === "fair" ? "spread" : "pack" }),
  resourceweights: ignored("resources have no weights in the order of nodes"),
};

function readPlacement(field: Field): Partial<Top> {
  return { placement: field.items().map(readRule) };
}

const TOP_FIELDS: Table<Top> = {
  ...accepted("type name"),
  placement: readPlacement,
  placementrules: readPlacement,
  preemption: (field) => (field.kind === "map" ? readFields(field, PREEMPTION_FIELDS) : { preempts: field.boolean() }),
  nodesortpolicy: (field) => readFields(field, NODE_SORT_FIELDS),
  usergroupresolver: ignored("a user's groups are those given to berth user add"),
};

/** Reads a tree of queues, not yet checked. Unless its top level is one queue named root, a root is put above it. */
export function readTree(top: Field, dialect: Dialect): QueuesConfig {
  const { placement, preempts, ...above } = readFields<Top>(top, { ...queueFields(dialect), ...TOP_FIELDS });
  const { queues: [only, ...others] = [], limits = [], ...settings } = above;
  let root: QueueSpec = { ...above, name: "root" };
  if (only?.name.toLowerCase() === "root" && others.length === 0) {
    root = include(only, settings, top) as QueueSpec;
    if (limits.length > 0) root.limits = [...(root.limits ?? []), ...limits];
  }
  const config = include<QueuesConfig>({}, { root }, top);
  include(config, { placement }, top.child("placement") ?? top.child("placementrules") ?? top);
  return include(config, { preemption: preempts }, top) as QueuesConfig;
}

export function checkTree(draft: QueuesConfig, top: Field): QueuesConfig {
  const config = validate(queuesConfigSchema, draft, top);
  const [problem] = checkQueues(config);
  return problem ? originOf(draft, problem.path, top).unnamed().fail(problem.message) : config;
}

/** Reads `type: queues`. A file that lists no queues and no rules sets up the one queue of a new cluster. */
export function readQueues(whole: Field): QueuesConfig {
  const draft = readTree(whole, "berth");
  if (!draft.root.queues && !draft.placement) draft.root.queues = [{ name: "default" }];
  return checkTree(draft, whole);
}

import { assert } from "../../model/base/refusal.ts";
import { MEMORY } from "../../model/base/resources.ts";
import { orderBinding } from "../kinds/pod/orders.ts";
import { definitionOf } from "../kinds/service/replicas.ts";
import { secretKey } from "../requests/secrets.ts";
import { partAt } from "../state/live/demand.ts";
import type { Attempt } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

/** Tells an attempt's node to start it: when it is placed, and again if the node's hello shows that it never heard. */
export function orderStart(state: State, attempt: Attempt): void {
  const { job, node, record } = attempt;
  if (job.record.kind === "pod") orderBinding(state, attempt);
  if (!node.session || job.record.kind === "pod") return;
  const { name: jobName, user } = job.record;
  const definition = definitionOf(job, record.replica?.version);
  const owner = state.users.get(user);
  assert(owner, "a user with live jobs cannot be removed");
  const part = partAt(job.demand, record.position);
  state.order(node, {
    type: "start",
    attempt: record.id,
    connection: node.session.connection,
    launcher: record.launcher,
    node: node.name,
    job: record.job,
    jobName,
    index: record.index,
    position: record.position,
    taskCount: definition.taskCount,
    restartCount: record.restartCount,
    payload: definition.payload,
    part,
    items: definition.items,
    unixUser: owner.unixUser,
    namesake: owner.namesake && owner.added?.seq,
    resources: record.resources,
    memoryLimitBytes: definition.parts[part]?.shape.resources[MEMORY] ?? null,
    gpus: record.gpus,
    timeLimitMs: definition.timeLimitMs,
    stopGraceMs: definition.stopGraceMs,
    stopBy: record.stopBy,
    warning: definition.warning,
    gang: job.record.gangPlacement,
    port: record.replica ? (record.ports[0] as number) : null,
    user,
    sealed: Object.fromEntries(
      definition.secrets.map((name) => [name, state.secrets.get(secretKey(user, name))?.sealed ?? null]),
    ),
  });
}

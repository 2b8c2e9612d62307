import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { each, ignored, type Table, unsupported } from "../syntax/table.ts";

export const cloudOnly = ignored("it chooses among a cloud's offers, which is up to a fleet's provider");

/** How dstack picks a cloud machine, for a fleet or for a job. */
export const OFFER_FIELDS = each(
  "backends regions availability_zones instance_types backend_options spot_policy max_price",
  cloudOnly,
);

/** For a field that keeps a job from running here, but leaves the rest of it worth explaining. */
export function unrunnable(reason: string, context: ReadContext): (field: Field) => Record<never, never> {
  return (field) => {
    if (field.items().length > 0) cannotRun(field, context, `not supported: ${reason}`);
    return {};
  };
}

/** The fields of dstack's tasks and services for which Berth has no counterpart. */
export function unsupportedFields(context: ReadContext): Table<unknown> {
  return {
    repos: unrunnable("no repository is cloned; list its directory under files", context),
    instances: unsupported("choose nodes with fleets, or by their labels, as in on: {hostname: NAME}"),
    schedule: unsupported("a service runs until it is cancelled"),
    utilization_policy: unsupported("the use of GPUs is not watched; max_duration limits a task's time"),
    dstack: unsupported("a task gets no access to the server"),

    nvcc: ignored("the node's own CUDA toolkit is used"),
    single_branch: ignored("no repository is cloned"),
    ...each("home_dir setup", ignored("it does nothing in dstack either")),
    creation_policy: ignored("idle nodes are used first, and then any elastic fleet may grow; fleets says which"),
    idle_duration: ignored("the fleet's own idle_duration applies"),
    ...OFFER_FIELDS,
  };
}

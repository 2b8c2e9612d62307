import { InputError } from "../../model/base/refusal.ts";
import type { ReadContext } from "../syntax/context.ts";

/** A batch script leaves some things to the cluster that it is sent to. Without one, each has a plain default. */

export const DEFAULT_PARTITION = "default";

export function partitionOf(queue: string): string {
  return queue.replace(/^root\./, "");
}

/** The first of `names` that the cluster has. `noun` is the format's word for a queue. */
export function chooseQueue(
  names: string[],
  noun: string,
  context: ReadContext,
  warn: (message: string) => void,
): string | undefined {
  const partitions = context.cluster?.()?.queues.map(partitionOf);
  if (!partitions) return names[0];
  const known = names.find((name) => partitions.includes(partitionOf(name.toLowerCase())));
  if (known || partitions.join() !== DEFAULT_PARTITION) return known ?? names[0];
  warn(`there is no ${noun} ${names.join(" or ")}, since this cluster has no queues set up; using the default queue`);
  return undefined;
}

/** A feature is a label's key or its value, as in `a100=true` and `gpu=a100`. It may also be written `KEY=VALUE`. */
export function labelsFor(features: string[], context: ReadContext): Record<string, string> {
  const labels = context.cluster?.()?.nodes.flatMap((node) => Object.entries(node.labels)) ?? [];
  const chosen = new Map<string, string>();
  for (const feature of features) {
    const [, name = feature, value] = /^([^=]+)=(.*)$/.exec(feature) ?? [];
    const found =
      labels.find(([key, own]) => key === name && own !== "false") ?? labels.find(([, own]) => own === name);
    const label: [string, string] = value === undefined ? (found ?? [name, "true"]) : [name, value];
    if ((chosen.get(label[0]) ?? label[1]) !== label[1])
      throw new InputError(`no node can have two values of ${label[0]}`);
    chosen.set(...label);
  }
  return Object.fromEntries(chosen);
}

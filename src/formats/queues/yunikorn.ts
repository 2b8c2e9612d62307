import type { QueueSpec, QueuesConfig } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, originOf, readFields } from "../syntax/table.ts";
import { checkTree, readTree } from "./config.ts";

export const CONFIG_MAP_KEY = "queues.yaml";

function choosePartition(list: Field): Field {
  const partitions = list.items();
  const named = partitions.filter((partition) => partition.child("name")?.text().toLowerCase() === "default");
  named[1]?.fail("two partitions are named default; keep one");
  const chosen = partitions.length === 1 ? partitions[0] : named[0];
  if (!chosen) return list.fail("a cluster is one partition; name the one to use default");
  for (const other of partitions) if (other !== chosen) other.warn("ignored: only the partition named default is used");
  return chosen;
}

function checkApplicationCaps(queue: QueueSpec, partition: Field): void {
  for (const child of queue.queues ?? []) {
    if (queue.maxApplications && !child.maxApplications) {
      const message = `${child.name} needs maxapplications, because its parent ${queue.name} sets it`;
      originOf(child, ["name"], partition).unnamed().fail(message);
    }
    checkApplicationCaps(child, partition);
  }
}

function admitsAnyone({ submit, admin, queues = [] }: QueueSpec): boolean {
  return [submit, admin].some((access) => access?.users?.length || access?.groups?.length) || queues.some(admitsAnyone);
}

/** Reads YuniKorn's `queues.yaml`. Where its defaults are not Berth's, they are written out on the root. */
export function readYunikorn(whole: Field): QueuesConfig {
  const { partitions } = readFields<{ partitions: Field }>(whole, {
    partitions: (field) => ({ partitions: field }),
    ...accepted("checksum type"),
  });
  const partition = choosePartition(partitions ?? whole.fail("partitions must list at least one partition"));
  const draft = readTree(partition, "yunikorn");
  const { root } = draft;
  // In Berth a tree without access lists is open to all; in YuniKorn it is open to nobody.
  root.submit ??= { users: [] };
  root.order ??= "fifo";
  root.nodeOrder ??= "spread";
  checkApplicationCaps(root, partition);
  if (!admitsAnyone(root)) partition.unnamed().warn('no access list admits anyone; submitacl: "*" on root admits all');
  return checkTree(draft, partition);
}

/** Reads the `data` of YuniKorn's ConfigMap. */
export function readConfigMapData(data: Field): QueuesConfig {
  const file = data.child(CONFIG_MAP_KEY) ?? data.fail(`this ConfigMap holds no ${CONFIG_MAP_KEY}`);
  for (const setting of data.entries()) {
    if (setting.name !== CONFIG_MAP_KEY) setting.warn("ignored: it configures YuniKorn itself, not the queues");
  }
  const [document, extra] = file.kind === "map" ? [file] : file.embedded();
  extra?.fail(`${CONFIG_MAP_KEY} must be one document`);
  return readYunikorn(document ?? file.fail("is empty"));
}

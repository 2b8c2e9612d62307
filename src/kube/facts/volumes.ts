import type { V1PersistentVolume, V1Pod } from "@kubernetes/client-node";
import { accumulate, type Resources } from "../../model/base/resources.ts";
import type { NodeTerm, Requirement } from "../../model/kube/spec.ts";
import { hasEnded, refOf } from "../host/host.ts";
import { nodeTermsOf } from "./constraints.ts";
import { claimOf, claimsOf, type Mirror } from "./mirror.ts";

const ZONE_LABELS = ["topology.kubernetes.io", "failure-domain.beta.kubernetes.io"].flatMap((domain) => [
  `${domain}/zone`,
  `${domain}/region`,
]);

/** Two pods may not attach one of these at once, or only on some nodes. */
const INLINE_DISKS = ["gcePersistentDisk", "awsElasticBlockStore", "azureDisk", "iscsi", "rbd"] as const;

/** As in kube-scheduler, a node that names no zone at all will do, and one with the present label for the former. */
function zoneTerms(key: string, zones: string): NodeTerm[] {
  const lacks = (label: string): Requirement => ({ key: label, operator: "DoesNotExist", values: [] });
  const has = (label: string): Requirement => ({ key: label, operator: "In", values: zones.split("__") });
  const present = key.replace("failure-domain.beta", "topology");
  const ways = [[has(key)], ZONE_LABELS.map(lacks), ...(present === key ? [] : [[lacks(key), has(present)]])];
  return ways.map((labels) => ({ labels, names: [] }));
}

function affinitiesOf({ metadata, spec }: V1PersistentVolume): NodeTerm[][] {
  const zones = Object.entries(metadata?.labels ?? {}).filter(([key]) => ZONE_LABELS.includes(key));
  const required = spec?.nodeAffinity?.required;
  return [...zones.map(([key, value]) => zoneTerms(key, value)), ...(required ? [nodeTermsOf(required)] : [])];
}

/** Of those that wait, only the first may be placed: the others could be before its binding is seen. */
function holderOf(users: V1Pod[], { spec }: V1Pod): V1Pod | undefined {
  const live = users.filter((user) => !hasEnded(user));
  const waits = (user: V1Pod): boolean =>
    user.spec?.schedulerName === spec?.schedulerName &&
    !user.metadata?.deletionTimestamp &&
    !user.spec?.schedulingGates?.length;
  return live.find((user) => user.spec?.nodeName) ?? live.find(waits);
}

/** The volume, or what is wrong with the claim. */
function volumeOf(pod: V1Pod, key: string, isOwn: boolean, mirror: Mirror): V1PersistentVolume | string {
  const { uid } = refOf(pod);
  const claim = mirror.all.persistentvolumeclaims.get(key);
  if (!claim) return "does not exist";
  const { metadata, spec } = claim;
  if (metadata?.deletionTimestamp) return "is being deleted";
  if (isOwn && !metadata?.ownerReferences?.some((owner) => owner.uid === uid)) return "was not made for this pod";
  if (!spec?.volumeName || !metadata?.annotations?.["pv.kubernetes.io/bind-completed"])
    return "is unbound, and Berth does not evaluate unbound volumes";
  const holder = spec.accessModes?.includes("ReadWriteOncePod") && holderOf(mirror.usersOf(key), pod);
  if (holder && refOf(holder).uid !== uid) return `is ReadWriteOncePod, and ${refOf(holder).name} has it`;
  return mirror.all.persistentvolumes.get(spec.volumeName) ?? `is bound to ${spec.volumeName}, which does not exist`;
}

/** Where its volumes can be reached, or why the pod must wait. */
export function volumeAffinities(pod: V1Pod, mirror: Mirror): NodeTerm[][] | string {
  const affinities: NodeTerm[][] = [];
  for (const volume of pod.spec?.volumes ?? []) {
    const disk = INLINE_DISKS.find((kind) => volume[kind]);
    if (disk) return `it has an inline ${disk} volume, which Berth does not evaluate`;
    const key = claimOf(pod, volume);
    if (!key) continue;
    const found = volumeOf(pod, key, volume.ephemeral !== undefined, mirror);
    if (typeof found === "string") return `its volume claim ${key} ${found}`;
    affinities.push(...affinitiesOf(found));
  }
  return affinities;
}

/** Stands for no limit, on a node whose driver states none. */
const ANY_NUMBER_OF_VOLUMES = 1_000_000;

function attachmentsOf(driver: string): string {
  return `volumes/${driver}`;
}

/** A driver's limit on attached volumes is counted like any other resource of the node. */
export function attachable(node: string, { all, limitedDrivers }: Mirror): Resources {
  const drivers = all.csinodes.get(node)?.spec.drivers ?? [];
  const limitOf = (driver: string): number =>
    drivers.find(({ name }) => name === driver)?.allocatable?.count ?? ANY_NUMBER_OF_VOLUMES;
  return Object.fromEntries([...limitedDrivers].map((driver) => [attachmentsOf(driver), limitOf(driver)]));
}

/** A volume that pods share is counted for each, which errs on the side of waiting. */
export function attached(pod: V1Pod, { all, limitedDrivers }: Mirror): Resources {
  const counts: Record<string, number> = {};
  for (const claim of new Set(claimsOf(pod))) {
    const volume = all.persistentvolumeclaims.get(claim)?.spec?.volumeName ?? "";
    const driver = all.persistentvolumes.get(volume)?.spec?.csi?.driver;
    if (driver && limitedDrivers.has(driver)) accumulate(counts, { [attachmentsOf(driver)]: 1 });
  }
  return counts;
}

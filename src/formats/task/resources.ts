import type { Needs } from "../../model/job/spec.ts";
import type { Field } from "../syntax/field.ts";
import { ignored, readFields, type Table, textFields, unsupported } from "../syntax/table.ts";
import { amount, gigabytes, lowerEnd } from "./values.ts";

/** `arch` becomes one of the labels in `on`, once both are known. `shm` is for the container, if there is one. */
export type NeedsDraft = Needs & { arch: string; shm: Field };

const ARCHITECTURES = ["x86", "arm"];

const VENDORS = new Map([
  ...["nvidia", "amd", "intel", "google", "tenstorrent"].map((vendor): [string, string] => [vendor, vendor]),
  ["tpu", "google"],
  ["tt", "tenstorrent"],
]);

/** Reads a string like `A100:40GB:2`, whose parts may come in any order. */
function readTokens<T>(field: Field, readToken: (token: string) => Partial<T>): Partial<T> {
  const result: Partial<T> = {};
  for (const token of field.text().replaceAll(" ", "").split(":")) {
    if (token === "") field.fail(`${JSON.stringify(field.text())} has an empty part`);
    const part = readToken(token);
    if (Object.keys(part).some((key) => key in result)) field.fail(`${token} contradicts an earlier part; keep one`);
    Object.assign(result, part);
  }
  return result;
}

function readCpu(field: Field): Partial<NeedsDraft> {
  if (field.child("min") || field.child("max")) return { cpus: lowerEnd(field, amount) };
  if (field.kind === "map") {
    return readFields<NeedsDraft>(field, {
      arch: (arch) => ({ arch: arch.choice(ARCHITECTURES) }),
      count: (count) => ({ cpus: lowerEnd(count, amount) }),
    });
  }
  return readTokens<NeedsDraft>(field, (token) =>
    ARCHITECTURES.includes(token.toLowerCase())
      ? { arch: token.toLowerCase() }
      : { cpus: lowerEnd(field, amount, token) },
  );
}

const GPU_FIELDS: Table<Needs & { totalMemory: number }> = {
  vendor: (field) => ({ gpuVendor: VENDORS.get(field.choice([...VENDORS.keys()])) }),
  name: (field) => ({ gpuModels: field.names() }),
  count: (field) => ({ gpus: lowerEnd(field, amount) }),
  memory: (field) => ({ gpuMemory: lowerEnd(field, gigabytes) }),
  total_memory: (field) => ({ totalMemory: lowerEnd(field, gigabytes) }),
  compute_capability: unsupported("nodes do not report it; list the models that will do under name"),
};

function readGpuToken(field: Field, token: string): Partial<Needs> {
  const vendor = VENDORS.get(token.toLowerCase());
  if (vendor) return { gpuVendor: vendor };
  if (/^[a-z]/i.test(token)) return { gpuModels: token.split(",") };
  if (/[a-z]/i.test(token)) return { gpuMemory: lowerEnd(field, gigabytes, token) };
  return { gpus: lowerEnd(field, amount, token) };
}

function readGpu(field: Field): Partial<Needs> {
  const { totalMemory, ...needs } =
    field.kind === "map"
      ? readFields(field, GPU_FIELDS)
      : readTokens<Needs & { totalMemory: number }>(field, (token) => readGpuToken(field, token));
  const { gpus = 1, gpuMemory = 0 } = needs;
  if (!Number.isInteger(gpus)) field.fail(`${gpus} is not a whole number of GPUs`);
  if (gpus === 0) return { gpus };
  if (totalMemory === undefined) return { ...needs, gpus };
  if (needs.gpus === undefined) field.fail("total_memory needs a count: how many GPUs it is spread over");
  return { ...needs, gpuMemory: Math.max(gpuMemory, Math.ceil(totalMemory / gpus)) };
}

export const RESOURCE_FIELDS: Table<NeedsDraft> = {
  cpu: readCpu,
  memory: (field) => ({ memory: lowerEnd(field, gigabytes) }),
  gpu: readGpu,
  counts: (field) => ({ resources: field.record((count) => count.integer()) }),
  disk: ignored("disk space is not counted"),
  shm_size: (field) => ({ shm: field }),
};

/** dstack's fleets belong to projects: `project/name`, or `{project, name}`. */
function readFleets(field: Field): string[] | undefined {
  const named = field.items().flatMap((item) => {
    if (item.kind !== "map") return item.names();
    const { project, name = item.fail("a fleet needs a name") } = readFields(item, textFields("project", "name"));
    return project ? `${project}/${name}` : name;
  });
  if (named.some((name) => name.includes("/")))
    field.warn("a cluster has no projects, so only the fleet's name counts");
  return named.length > 0 ? named.map((name) => name.slice(name.indexOf("/") + 1)) : undefined;
}

/** What a task, or one of its groups, says that it needs. */
export const NEEDS_FIELDS: Table<NeedsDraft> = {
  resources: (field) => readFields(field, RESOURCE_FIELDS),
  on: (field) => ({ on: field.record((value) => value.text()) }),
  fleets: (field) => ({ fleets: readFleets(field) }),
  exclusive: (field) => ({ exclusive: field.boolean() }),
};

export function withArchAsLabel<T extends Partial<NeedsDraft>>(draft: T, whole: Field): Omit<T, "arch"> {
  const { arch, ...rest } = draft;
  if (arch === undefined) return rest;
  if ((rest.on?.arch ?? arch) !== arch) (whole.child("on") ?? whole).fail(`arch contradicts the CPU's, ${arch}`);
  return { ...rest, on: { ...rest.on, arch } };
}

import { parseSize } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { Field } from "../syntax/field.ts";
import { editsApart } from "../syntax/nearest.ts";

/** Whose units and defaults apply. The fields' names are the same in both. */
export type Dialect = "berth" | "yunikorn";

const STANDARD_NAMES = new Map([
  ["cpus", "cpus"],
  ["cpu", "cpus"],
  ["vcore", "cpus"],
  ["memory", "memory"],
  ["gpus", "gpus"],
  ["gpu", "gpus"],
  ["nvidia.com/gpu", "gpus"],
  ["amd.com/gpu", "gpus"],
]);

const COMMON_GUESSES = new Map([
  ["cores", "cpus"],
  ["mem", "memory"],
  ["ram", "memory"],
]);

/** Real counts that are one letter from a standard name, such as `tpu` and `intel.com/gpu`. */
const OTHER_ACCELERATOR = /^[a-z]pus?$|\//;

const QUANTITY = /^(\d+) ?(?:([kMGTPE])|([KMGTPE])i)?$/;
const INT64_MAX = 2n ** 63n - 1n;

/** YuniKorn's: `10G` is in steps of 1000, `10Gi` in steps of 1024, and the result fits 64 bits. */
function parseQuantity(text: string): number {
  const [, digits, decimal, binary] = QUANTITY.exec(text) ?? [];
  if (!digits) {
    throw new InputError(`${JSON.stringify(text)} is not a quantity; write a whole number like 8, 500M or 4Gi`);
  }
  const steps = BigInt(" KMGTPE".indexOf((decimal ?? binary ?? " ").toUpperCase()));
  const value = BigInt(digits) * (binary ? 1024n : 1000n) ** steps;
  if (value > INT64_MAX) throw new InputError(`${text} does not fit 64 bits; leave a resource out to have no limit`);
  return Number(value);
}

function readAmount(field: Field, resource: string, dialect: Dialect): number {
  const [, thousandths] = /^(\d+) ?m$/.exec(field.text().trim()) ?? [];
  if (resource === "cpus" && thousandths) return field.withLocation(() => parseQuantity(thousandths)) / 1000;
  if (dialect === "yunikorn") return field.parse(parseQuantity);
  if (resource === "memory") return field.parse(parseSize);
  return resource === "cpus" ? field.number() : field.integer();
}

/** Any other name is a count that agents declare, so a slip of the pen would leave the real resource unlimited. */
function checkCountName(field: Field): void {
  const isNear = (name: string): boolean => editsApart(field.name, name) <= (name === "memory" ? 2 : 1);
  const meant = COMMON_GUESSES.get(field.name) ?? [...STANDARD_NAMES.keys()].find(isNear);
  if (meant && !OTHER_ACCELERATOR.test(field.name)) field.fail(`unknown resource; the nearest known one is "${meant}"`);
  if (field.name === "pods") field.warn("limits only jobs that ask for a count of this name, not the number of tasks");
}

export function readQuota(quota: Field, dialect: Dialect): Record<string, number> {
  const amounts = new Map<string, number>();
  for (const field of quota.entries()) {
    const resource = STANDARD_NAMES.get(field.name) ?? field.name;
    if (!STANDARD_NAMES.has(field.name)) checkCountName(field);
    if (amounts.has(resource)) field.fail(`another name here already sets ${resource}; keep one`);
    amounts.set(resource, readAmount(field, resource, dialect));
  }
  return Object.fromEntries(amounts);
}

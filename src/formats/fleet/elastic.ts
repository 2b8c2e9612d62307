import { LIMITS } from "../../model/base/limits.ts";
import { type ElasticSpec, type ProviderSpec, providerSchema } from "../../model/fleet/spec.ts";
import type { Field } from "../syntax/field.ts";
import { ignored, readFields, type Table, validate } from "../syntax/table.ts";
import { readArguments } from "../task/command.ts";
import { type NeedsDraft, RESOURCE_FIELDS } from "../task/resources.ts";
import { readRange, seconds, wholeNumber } from "../task/values.ts";

type Size = Pick<ElasticSpec, "min" | "target" | "max">;
type Commands = Omit<Extract<ProviderSpec, { type: "command" }>, "type">;

export type ElasticDraft = Omit<ElasticSpec, "kind" | "blocks" | "labels"> & { arch: string };

const DEFAULT_IDLE_MS = 3 * 86_400_000;

export const ELASTIC_DEFAULTS = { idleMs: DEFAULT_IDLE_MS, joinTimeoutMs: 600_000, resources: {} };

function readSize(field: Field): Size {
  const end = (name: keyof Size) => (part: Field) => ({ [name]: part.parse(wholeNumber) });
  const given: Partial<Size> =
    field.kind === "map"
      ? readFields<Size>(field, { min: end("min"), target: end("target"), max: end("max") })
      : readRange(field, wholeNumber);
  const { min = 0, target = min, max = LIMITS.nodesPerFleet } = given;
  if (Math.max(target, max) > LIMITS.nodesPerFleet) field.fail(`a fleet may have at most ${LIMITS.nodesPerFleet}`);
  if (min > target || target > max) field.fail("must be min ≤ target ≤ max");
  if (given.max === undefined) field.warn(`without an upper end, waiting work may grow the fleet to ${max} instances`);
  return { min, target, max };
}

function readIdleMs(field: Field): number | null {
  if (field.asBoolean()) return DEFAULT_IDLE_MS;
  return field.asBoolean() === false || /^-\d+$/.test(field.text().trim()) ? null : field.parse(seconds);
}

/** A list is run word for word, and a text by a shell. */
function readCommand(field: Field): string[] {
  if (field.kind === "list") return readArguments(field);
  return field.text().trim() ? ["/bin/sh", "-c", field.text()] : field.fail("must not be empty");
}

const COMMAND_FIELDS: Table<Commands> = {
  create: (field) => ({ create: readCommand(field) }),
  list: (field) => ({ list: readCommand(field) }),
  destroy: (field) => ({ destroy: readCommand(field) }),
};

function readProvider(field: Field): ProviderSpec {
  const table: Table<Commands & Pick<ProviderSpec, "type">> = {
    type: (part) => ({ type: part.choice(["local", "command"]) }),
    command: (part) => readFields(part, COMMAND_FIELDS),
    ...COMMAND_FIELDS,
  };
  const given = field.kind === "map" ? readFields(field, table) : table.type?.(field);
  const provider = { type: "command", ...given };
  const commands = [provider.create, provider.list, provider.destroy].filter(Boolean).length;
  if (provider.type === "local" && commands > 0) field.fail("local takes no commands");
  if (provider.type === "command" && commands < 3) field.fail("needs the commands create, list and destroy");
  return validate(providerSchema, provider, field);
}

function readInstance(field: Field): Partial<ElasticDraft> {
  const { cpus, memory, gpus, gpuModels, gpuMemory, arch } = readFields<NeedsDraft>(field, {
    ...RESOURCE_FIELDS,
    counts: ignored("an instance's agent declares its own"),
    shm_size: ignored("each job sets its own"),
  });
  const [gpuModel, another] = gpuModels ?? [];
  if (another) field.warn(`until one has joined, an instance is taken to have the first of these GPUs, ${gpuModel}`);
  return { resources: { cpus, memory, gpus, gpuModel, gpuMemory }, arch };
}

export const ELASTIC_FIELDS: Table<ElasticDraft> = {
  nodes: readSize,
  provider: (field) => ({ provider: readProvider(field) }),
  idle_duration: (field) => ({ idleMs: readIdleMs(field) }),
  join_timeout: (field) => ({ joinTimeoutMs: field.parse(seconds) }),
  resources: readInstance,
};

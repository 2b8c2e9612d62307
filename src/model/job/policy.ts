import type { z as Zod } from "zod";
import { LIMITS, WARNING_SIGNALS } from "../base/limits.ts";
import { formatDuration } from "../base/quantities.ts";
import { formatWarning, type Warning } from "./warning.ts";

/**
 * A job's policy says how its tasks are limited, stopped and tried again. An option that is defined here reaches the API,
 * the record, the view and the page by itself. docs/architecture.md has the checklist for adding one.
 */

interface Option {
  /** Every task, only tasks that end by themselves and so no service's, or a job's tasks together and so no workflow's either. */
  appliesTo: "task" | "run" | "array";
  /** What it means when it is not given. Undefined leaves that to the queue. */
  otherwise: unknown;
  /** It is handed the library, which is too slow to load for the commands that only read policies. */
  schema(z: typeof Zod): Zod.ZodType;
  /** A label and a text, for `berth check`, `berth show` and the page. */
  describe(value: never): [string, string];
}

export const POLICY = {
  timeLimitMs: {
    appliesTo: "run",
    otherwise: null,
    schema: (z) => z.int().min(1).max(LIMITS.durationMs),
    describe: (ms: number) => ["time limit", formatDuration(ms)],
  },
  stopGraceMs: {
    appliesTo: "task",
    otherwise: undefined,
    schema: (z) => z.int().min(0).max(LIMITS.durationMs),
    describe: (ms: number) => ["stop grace", formatDuration(ms)],
  },
  warning: {
    appliesTo: "task",
    otherwise: null,
    schema: (z) =>
      z
        .strictObject({ signal: z.enum(WARNING_SIGNALS), leadMs: z.int().min(0).max(LIMITS.warningLeadMs) })
        .describe("A signal this long before a time limit, a preemption or a reservation stops a task"),
    describe: (warning: Warning) => ["signal", formatWarning(warning)],
  },
  requeueOnTimeout: {
    appliesTo: "run",
    otherwise: false,
    schema: (z) => z.boolean().describe("Start a task again whenever it reaches its time limit"),
    describe: () => ["on timeout", "requeued"],
  },
  maxParallel: {
    appliesTo: "array",
    otherwise: null,
    schema: (z) => z.int().min(1),
    describe: (count: number) => ["max parallel", `${count}`],
  },
  maxFailures: {
    appliesTo: "array",
    otherwise: null,
    schema: (z) => z.int().min(1).describe("Start no more tasks once this many have failed"),
    describe: (count: number) => ["max failures", `${count}`],
  },
  retries: {
    appliesTo: "run",
    otherwise: 0,
    schema: (z) => z.int().min(0).max(1_000_000),
    describe: (count: number) => ["retries", `${count}`],
  },
  atMostOnce: {
    appliesTo: "run",
    otherwise: false,
    schema: (z) => z.boolean(),
    describe: () => ["runs", "at most once"],
  },
  preemptible: {
    appliesTo: "task",
    otherwise: false,
    schema: (z) => z.boolean(),
    describe: () => ["runs", "on idle capacity (preemptible)"],
  },
} satisfies Record<string, Option>;

export type PolicyOption = keyof typeof POLICY;

export const POLICY_OPTIONS = Object.keys(POLICY) as PolicyOption[];

export type PolicyValue<Name extends PolicyOption> = Zod.infer<ReturnType<(typeof POLICY)[Name]["schema"]>>;

/** Only the options that were given are present, so a new option needs no change to stored jobs. */
export type PolicyOptions = { [Name in PolicyOption]?: PolicyValue<Name> };

/** The options of a job that has been admitted, with its queue's defaults. */
export type JobPolicy = PolicyOptions & { stopGraceMs: number };

export type PolicyView = {
  [Name in PolicyOption]: PolicyValue<Name> | Extract<(typeof POLICY)[Name]["otherwise"], null>;
};

/** The policy's fields in a specification, and in a view. */
export function policyFields(z: typeof Zod): {
  spec: { [Name in PolicyOption]: Zod.ZodOptional<Zod.ZodType<PolicyValue<Name>>> };
  view: { [Name in PolicyOption]: Zod.ZodType<PolicyView[Name]> };
} {
  const fields = <Fields>(make: (schema: Zod.ZodType, otherwise: unknown) => Zod.ZodType): Fields =>
    Object.fromEntries(
      POLICY_OPTIONS.map((name) => [name, make(POLICY[name].schema(z), POLICY[name].otherwise)]),
    ) as Fields;
  return {
    spec: fields((schema) => schema.optional()),
    view: fields((schema, otherwise) => (otherwise === null ? schema.nullable() : schema)),
  };
}

/** Takes the policy out of a specification or a view. Policies that mean the same are written the same. */
export function policyOf(source: { stopGraceMs: number } & Partial<PolicyView>): JobPolicy;
export function policyOf(source: Partial<PolicyView>): PolicyOptions;
export function policyOf(source: Partial<PolicyView>): PolicyOptions {
  const policy: Record<string, unknown> = {};
  for (const name of POLICY_OPTIONS)
    if (source[name] !== undefined && source[name] !== POLICY[name].otherwise) policy[name] = source[name];
  return policy;
}

export function policyView(policy: JobPolicy): PolicyView {
  const view: Record<string, unknown> = {};
  for (const name of POLICY_OPTIONS) view[name] = policy[name] ?? POLICY[name].otherwise;
  return view as PolicyView;
}

/** A row for each option that is given, apart from those that the caller shows in its own way. */
export function describePolicy(source: Partial<PolicyView>, ...except: PolicyOption[]): [string, string][] {
  const policy = policyOf(source);
  const names = POLICY_OPTIONS.filter((name) => name in policy && !except.includes(name));
  return names.map((name) => POLICY[name].describe(policy[name] as never));
}

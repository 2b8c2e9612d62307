import { z } from "zod";
import { LIMITS, WARNING_SIGNALS } from "../base/limits.ts";
import { durationMs } from "../base/names.ts";

/**
 * A job's policy says how its tasks are limited, stopped and tried again. An option that is defined here reaches the API,
 * the record and the view by itself. docs/architecture.md has the checklist for adding one.
 */

/** For every task, a service's replicas included. */
const STOP_OPTIONS = {
  stopGraceMs: durationMs,
  warning: z
    .strictObject({ signal: z.enum(WARNING_SIGNALS), leadMs: durationMs.max(LIMITS.warningLeadMs) })
    .describe("A signal this long before a time limit, a preemption or a reservation stops a task"),
  preemptible: z.boolean(),
};

/** For tasks that end by themselves. */
export const RUN_OPTIONS = {
  timeLimitMs: durationMs.min(1),
  requeueOnTimeout: z.boolean().describe("Start a task again whenever it reaches its time limit"),
  retries: z.int().min(0).max(1_000_000),
  atMostOnce: z.boolean(),
};

/** For a job's tasks taken together. */
export const ARRAY_OPTIONS = {
  maxParallel: z.int().min(1),
  maxFailures: z.int().min(1).describe("Start no more tasks once this many have failed"),
};

const OPTIONS = { ...STOP_OPTIONS, ...RUN_OPTIONS, ...ARRAY_OPTIONS };

export const policySchema = z.strictObject(OPTIONS).partial();

/** Only the options that were given are present, so a new option needs no change to stored jobs. */
export type PolicyOptions = z.infer<typeof policySchema>;

/** The options of a job that has been admitted, with its queue's defaults. */
export type JobPolicy = PolicyOptions & { stopGraceMs: number };

export type Warning = NonNullable<PolicyOptions["warning"]>;

export const policyViewSchema = z.object({
  ...OPTIONS,
  warning: OPTIONS.warning.nullable(),
  timeLimitMs: OPTIONS.timeLimitMs.nullable(),
  maxParallel: OPTIONS.maxParallel.nullable(),
  maxFailures: OPTIONS.maxFailures.nullable(),
});

export type PolicyView = z.infer<typeof policyViewSchema>;

/** What each option means when it is not given. The grace is the queue's. */
const NOT_GIVEN: Omit<PolicyView, "stopGraceMs"> & Partial<PolicyView> = {
  warning: null,
  preemptible: false,
  timeLimitMs: null,
  requeueOnTimeout: false,
  retries: 0,
  atMostOnce: false,
  maxParallel: null,
  maxFailures: null,
};

export const POLICY_OPTIONS = Object.keys(OPTIONS) as (keyof PolicyOptions)[];

/** Takes the policy out of a specification or a view. Policies that mean the same are written the same. */
export function policyOf(source: { stopGraceMs: number } & Partial<PolicyView>): JobPolicy;
export function policyOf(source: Partial<PolicyView>): PolicyOptions;
export function policyOf(source: Partial<PolicyView>): PolicyOptions {
  const policy: Record<string, unknown> = {};
  for (const name of POLICY_OPTIONS)
    if (source[name] !== undefined && source[name] !== NOT_GIVEN[name]) policy[name] = source[name];
  return policy;
}

export function policyView(policy: JobPolicy): PolicyView {
  return { ...NOT_GIVEN, ...policy };
}

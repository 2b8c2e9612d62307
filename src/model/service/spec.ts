import { z } from "zod";
import { LIMITS } from "../base/limits.ts";
import { durationMs, label } from "../base/names.ts";

/** An HTTP request that the agent makes to a replica. A 2xx answer is a success. */
export const probeSchema = z.strictObject({
  url: label.regex(/^\/\S*$/, "must be a path that starts with /").optional(),
  method: z.enum(["get", "post", "put", "delete", "patch", "head"]).optional(),
  headers: z
    .array(
      z.strictObject({
        name: z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a header's name"),
        value: z.string().regex(/^[\t -~]*$/, "must be one line of ASCII"),
      }),
    )
    .max(16)
    .optional(),
  body: z.string().max(65_536).optional(),
  timeoutMs: durationMs.min(100).optional().describe("Default: 10 s"),
  intervalMs: durationMs.min(100).optional().describe("Default: 15 s once ready; sooner until then"),
  readyAfter: z.int().min(1).max(1000).optional().describe("Successes in a row. Default: 1"),
  untilReady: z.boolean().optional(),
});

const replicas = z.int().min(0).max(LIMITS.replicas);

export const serviceAuthSchema = z
  .literal([true, false, "users"])
  .describe("Whose token opens it besides its own: its owner's (true, the default), any user's, or none is needed");

export const serviceSchema = z.strictObject({
  port: z.union([z.int().min(1).max(65_535), z.literal("auto")]),
  replicas: z.strictObject({ min: replicas, max: replicas }).optional().describe("Default: one"),
  scaling: z
    .strictObject({
      targetRps: z.number().positive().describe("Requests a second for each replica"),
      windowMs: durationMs.min(1000).max(3_600_000).optional().describe("Default: 1 min"),
      upDelayMs: durationMs.optional().describe("Since the last change. Default: 5 min"),
      downDelayMs: durationMs.optional().describe("Default: 10 min"),
    })
    .optional(),
  auth: serviceAuthSchema.optional(),
  stripPrefix: z.boolean().optional().describe("Whether /services/NAME is taken off the path. Default: true"),
  rollout: z.enum(["surge", "replace"]).optional().describe("Start a new replica first (default), or stop an old one"),
  probes: z.array(probeSchema).max(16).optional().describe("Without any, a replica is ready when its port answers"),
  startupTimeoutMs: durationMs.min(1000).optional().describe("Default: 30 min"),
  unhealthyTimeoutMs: durationMs.optional().describe("How long it may fail once it has been ready. Default: 1 min"),
});

export type Probe = z.infer<typeof probeSchema>;
export type ServiceAuth = z.infer<typeof serviceAuthSchema>;
export type ServiceSpec = z.infer<typeof serviceSchema>;

/** What can change without replacing a replica. */
export interface ServiceSettings {
  replicas: { min: number; max: number };
  scaling: { targetRps: number; windowMs: number; upDelayMs: number; downDelayMs: number } | null;
  auth: ServiceAuth;
  stripPrefix: boolean;
  rollout: "surge" | "replace";
  startupTimeoutMs: number;
  unhealthyTimeoutMs: number;
}

export function serviceSettings({ replicas = { min: 1, max: 1 }, scaling, ...spec }: ServiceSpec): ServiceSettings {
  return {
    replicas,
    scaling: scaling
      ? {
          targetRps: scaling.targetRps,
          windowMs: scaling.windowMs ?? 60_000,
          upDelayMs: scaling.upDelayMs ?? 300_000,
          downDelayMs: scaling.downDelayMs ?? 600_000,
        }
      : null,
    auth: spec.auth ?? true,
    stripPrefix: spec.stripPrefix ?? true,
    rollout: spec.rollout ?? "surge",
    startupTimeoutMs: spec.startupTimeoutMs ?? 1_800_000,
    unhealthyTimeoutMs: spec.unhealthyTimeoutMs ?? 60_000,
  };
}

import type { Hash, JobId } from "../base/ids.ts";
import { countIndices, type IndexRange, parseRanges } from "../base/ranges.ts";
import { type Environment, environmentSchema } from "../job/environment-spec.ts";
import { type Files, filesSchema } from "../job/file-spec.ts";
import { policyOf } from "../job/policy.ts";
import { programOf, sampleRuns, uploadsOf } from "../job/program.ts";
import { type JobSpec, type Needs, needsSchema, type Payload } from "../job/spec.ts";
import type { AskedPart, Submission, Work } from "../job/submission.ts";
import { isSweep, storeSweep, sweepSize } from "../job/sweep.ts";
import type { Content } from "../records/stored-state.ts";
import { serviceSettings } from "../service/spec.ts";
import { gangSize, isArray, secretsOf } from "./job-checks.ts";
import { isPortable } from "./portable.ts";
import { hasDistinctOutputs } from "./sweep-outputs.ts";
import { checkWholeJob } from "./whole-job-check.ts";

type Keep = (value: unknown) => Hash;

/** What an idle rank runs, so that it has a container, limits and an end like any other. */
export const IDLE_COMMAND = ["/bin/sh", "-c", "PATH=$PATH:/usr/bin:/bin; exec sleep 2147483647"];

/** Takes one part out of a specification: the fields that the part's schema has. */
function pick<Fields extends object>(from: Fields, { shape }: { shape: Record<keyof Fields, unknown> }): Fields {
  const part: Partial<Fields> = {};
  for (const name in shape) if (from[name] !== undefined) part[name] = from[name];
  return part as Fields;
}

export function indicesOf(spec: JobSpec): IndexRange[] {
  if (spec.array !== undefined) return parseRanges(spec.array);
  if (isSweep(spec)) return [[1, sweepSize(spec), 1]];
  return [[0, (gangSize(spec) ?? 1) - 1, 1]];
}

function programName(program: string): string {
  return (
    program
      .slice(program.lastIndexOf("/") + 1)
      .replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "")
      .slice(0, 200) || "job"
  );
}

/** The order of the fields is part of the hash, by which an unchanged service is recognised. */
function payloadOf(spec: JobSpec): Payload {
  return {
    commands: spec.groups?.map((group) => (group.idle ? IDLE_COMMAND : (group.command ?? spec.command ?? []))) ?? [
      spec.command ?? [],
    ],
    env: spec.env ?? {},
    cwd: spec.cwd ?? null,
    output: spec.output ?? null,
    ...(isSweep(spec) && hasDistinctOutputs(spec) && { distinctOutputs: true }),
    dialect: spec.dialect ?? null,
    batch: spec.batch,
    placeholders: isArray(spec) && !spec.batch,
    ...pick<Environment>(spec, environmentSchema),
    stdin: spec.stdin,
    // The modes of files are part of a result, so they must not depend on the node.
    umask: spec.verify ? "022" : undefined,
    probes: spec.service?.probes,
    ...pick<Files>(spec, filesSchema),
  };
}

/** All the ranks of a group run one command, so each books the ports that lead to any of them. */
function portsOf({ ports = [], groups = [] }: JobSpec, group: number): { ports?: number[] } {
  const groupOf = (rank: number): number => {
    let end = 0;
    return Math.max(
      0,
      groups.findIndex(({ nodes }) => {
        end += nodes;
        return rank < end;
      }),
    );
  };
  const own = ports.filter(({ task = 0 }) => groupOf(task) === group).map(({ remote }) => remote);
  return own.length > 0 ? { ports: [...new Set(own)].sort((a, b) => a - b) } : {};
}

function partsOf(spec: JobSpec): AskedPart[] {
  const implied: AskedPart["implied"] = {};
  if (spec.container) implied.container = true;
  if (isPortable(spec)) implied.portable = true;
  if (spec.service) implied.port = spec.service.port;
  // A group has its own resources, but the job's constraints hold for all.
  return (spec.groups ?? [spec]).map((group, number) => ({
    needs: pick<Needs>(
      {
        fleets: spec.fleets,
        exclusive: spec.exclusive,
        ...pick<Needs>(group, needsSchema),
        on: { ...spec.on, ...group.on },
      },
      needsSchema,
    ),
    count: group.nodes ?? 1,
    implied: { ...implied, ...portsOf(spec, number) },
  }));
}

function workOf(spec: JobSpec): Work {
  if (spec.schedule) return { kind: "schedule", spec: spec.schedule, run: workOf({ ...spec, schedule: undefined }) };
  if (spec.workflow) return { kind: "workflow" };
  if (spec.service) return { kind: "service", settings: serviceSettings(spec.service) };
  if (spec.verify) return { kind: "verified", share: spec.verifyShare ?? 1 };
  return gangSize(spec) === null || isArray(spec)
    ? { kind: "batch" }
    : { kind: "gang", stopWhen: spec.stopWhen ?? "all-done" };
}

function split(spec: JobSpec, keep: Keep): Submission {
  const indices = indicesOf(spec);
  const program = spec.workflow ? programOf(spec, spec.workflow) : null;
  const firstWord = (spec.groups?.[0]?.command ?? spec.command)?.[0];
  return {
    name: spec.name ?? (program ? "workflow" : programName(firstWord ?? spec.container?.image ?? "")),
    queue: spec.queue ?? null,
    app: spec.app ?? null,
    tags: spec.tags ?? {},
    priority: spec.priority ?? 0,
    reservation: spec.reservation ?? null,
    suspended: spec.suspended ?? false,
    work: workOf(spec),
    definition: {
      parts: partsOf(spec),
      ...(spec.verify && { copies: spec.verify }),
      indices,
      taskCount: countIndices(indices),
      payload: keep(program ?? payloadOf(spec)),
      items: isSweep(spec) ? storeSweep(spec, keep) : null,
      secrets: secretsOf(spec),
      policy: policyOf(spec),
      after: [...new Set(spec.after)] as JobId[],
      afterAny: [...new Set([...(spec.afterAny ?? []), ...(spec.afterFailure ?? [])])] as JobId[],
      ...(spec.afterFailure && { afterFailure: [...new Set(spec.afterFailure)] as JobId[] }),
      startAtMs: spec.startAt === undefined ? null : Date.parse(spec.startAt),
    },
    blobs: [...new Set(uploadsOf(spec).flatMap((upload) => ("blob" in upload ? upload.blob : [])))],
    program,
    samples: program ? sampleRuns(program).map((run) => split(run, () => "")) : [],
  };
}

/** Splits a specification into what the core decides on and the bulk that is stored by hash. */
export function toSubmission(
  spec: JobSpec,
  sha256: (text: string) => Hash,
): { submission: Submission; contents: Content[] } {
  checkWholeJob(spec);
  const texts = new Map<Hash, string>();
  const submission = split(spec, (value) => {
    const text = JSON.stringify(value);
    const hash = sha256(text);
    texts.set(hash, text);
    return hash;
  });
  return { submission, contents: [...texts].map(([hash, text]) => ({ hash, text })) };
}

import type { Hash, JobId } from "../base/ids.ts";
import { countIndices, type IndexRange, parseRanges } from "../base/ranges.ts";
import { programOf, sampleRuns, uploadsOf } from "../job/program.ts";
import type { JobSpec, Needs, Payload } from "../job/spec.ts";
import type { Submission } from "../job/submission.ts";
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

function needsOf(needs: Needs): Needs {
  const { cpus, memory, gpus, gpuModels, gpuMemory, gpuVendor, resources, on, fleets, exclusive } = needs;
  return { cpus, memory, gpus, gpuModels, gpuMemory, gpuVendor, resources, on, fleets, exclusive };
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

function payloadOf(spec: JobSpec): Payload {
  const { uploads, downloads, script, privateTmp, keepResult } = spec;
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
    container: spec.container,
    python: spec.python,
    secretEnv: spec.secretEnv,
    stdin: spec.stdin,
    // The modes of files are part of a result, so they must not depend on the node.
    umask: spec.verify ? "022" : undefined,
    probes: spec.service?.probes,
    uploads,
    downloads,
    script,
    privateTmp,
    keepResult,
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

function split(spec: JobSpec, keep: Keep): Submission {
  const groups = spec.groups ?? [{ nodes: spec.nodes ?? 1, ...needsOf(spec) }];
  const indices = indicesOf(spec);
  const program = spec.workflow && programOf(spec, spec.workflow);
  const firstWord = (spec.groups?.[0]?.command ?? spec.command)?.[0];
  return {
    name: spec.name ?? (program ? "workflow" : programName(firstWord ?? spec.container?.image ?? "")),
    queue: spec.queue ?? null,
    app: spec.app ?? null,
    tags: spec.tags ?? {},
    priority: spec.priority ?? 0,
    reservation: spec.reservation ?? null,
    parts: groups.map((group, number) => ({
      // A group has its own resources, but the job's labels hold for all.
      needs: Object.assign(needsOf(group), {
        on: { ...spec.on, ...group.on },
        fleets: group.fleets ?? spec.fleets,
        exclusive: group.exclusive ?? spec.exclusive,
      }),
      count: group.nodes,
      ...portsOf(spec, number),
    })),
    gang: gangSize(spec) === null || isArray(spec) ? null : { stopWhen: spec.stopWhen ?? "all-done" },
    container: spec.container !== undefined,
    portable: isPortable(spec),
    port: spec.service?.port ?? null,
    service: spec.service ? serviceSettings(spec.service) : null,
    secrets: secretsOf(spec),
    indices,
    taskCount: countIndices(indices),
    payload: keep(program ?? payloadOf(spec)),
    items: isSweep(spec) ? storeSweep(spec, keep) : null,
    maxParallel: spec.maxParallel ?? null,
    timeLimitMs: spec.timeLimitMs ?? null,
    stopGraceMs: spec.stopGraceMs ?? null,
    ...(spec.maxFailures && { maxFailures: spec.maxFailures }),
    ...(spec.warning && { warning: spec.warning }),
    ...(spec.requeueOnTimeout && { requeueOnTimeout: true }),
    retries: spec.retries ?? 0,
    atMostOnce: spec.atMostOnce ?? false,
    preemptible: spec.preemptible ?? false,
    after: [...new Set(spec.after)] as JobId[],
    afterAny: [...new Set([...(spec.afterAny ?? []), ...(spec.afterFailure ?? [])])] as JobId[],
    ...(spec.afterFailure && { afterFailure: [...new Set(spec.afterFailure)] as JobId[] }),
    startAtMs: spec.startAt === undefined ? null : Date.parse(spec.startAt),
    verify: spec.verify ? { copies: spec.verify, share: spec.verifyShare ?? 1 } : null,
    suspended: spec.suspended ?? false,
    blobs: [...new Set(uploadsOf(spec).flatMap((upload) => ("blob" in upload ? upload.blob : [])))],
    workflow: program ? { program, samples: sampleRuns(program).map((run) => split(run, () => "")) } : null,
    schedule: spec.schedule ?? null,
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

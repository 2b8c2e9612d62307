import type { JobSpec } from "../job/spec.ts";

/** What only an agent provides: peers, the node's files and ports, signals, a terminal, or results besides output. */
const AGENTS_WORK = [
  "service",
  "nodes",
  "groups",
  "exclusive",
  "verify",
  "python",
  "cwd",
  "output",
  "warning",
  "uploads",
  "downloads",
  "script",
  "keepResult",
  "ports",
  "secretEnv",
] as const;

function isAskedFor(value: unknown): boolean {
  return typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value);
}

/** Whether a pod could do all that a job asks of its node, without showing its secrets to Kubernetes. */
export function isPortable(spec: JobSpec): boolean {
  const { container } = spec;
  if (!container || container.privileged || container.volumes?.length || container.registryAuth) return false;
  // A pod's account is given by number, and its variables' names are more restricted than a process's.
  if (!/^\d{1,9}(:\d{1,9})?$/.test(container.user ?? "0")) return false;
  if (!Object.keys(spec.env ?? {}).every((name) => /^[A-Za-z_][\w.-]*$/.test(name))) return false;
  return spec.stdin === undefined && !AGENTS_WORK.some((field) => isAskedFor(spec[field]));
}

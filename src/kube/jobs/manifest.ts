import type { V1Pod, V1SecurityContext, V1Volume } from "@kubernetes/client-node";
import { tooLong } from "../../model/base/expansion.ts";
import type { Presence } from "../../model/kube/spec.ts";
import { A_LAUNCH, launchLength } from "../../model/submission/launch-size.ts";
import { commandOf, hostfileText, type Launch, taskVariables } from "../../model/wire/launch.ts";
import { describeError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Origin } from "../facts/pod.ts";
import { quantitiesOf } from "../facts/resources.ts";
import type { BridgeSettings } from "../host/host.ts";

/** The pod that runs one attempt of a Berth job. */

export type PodCreator = Pick<BridgeSettings, "schedulerName" | "jobNamespace"> & { incarnation: string };

const LABELS = { "app.kubernetes.io/managed-by": "berth" };
const NAME = /^berth-([0-9a-f]{10})-([1-9]\d{0,14})$/;
const HOSTFILE = { annotation: "berth/hostfile", directory: "/run/berth", name: "hostfile" };

/** The API server's bound on `activeDeadlineSeconds`. */
const LONGEST_DEADLINE_SECONDS = 2 ** 31 - 1;

/** Its bound on a request. */
const LONGEST_POD = 3 * 1024 * 1024;

export function jobPresence({ jobNamespace }: Pick<PodCreator, "jobNamespace">): Presence | null {
  return jobNamespace === null ? null : { namespace: jobNamespace, labels: LABELS, hostPorts: [], repels: [] };
}

function incarnationHash({ incarnation }: PodCreator): string {
  return sha256(incarnation).slice(0, 10);
}

/** The name is fixed by the attempt, so a creation that is repeated makes no second pod. */
function podName(creator: PodCreator, attempt: number): string {
  return `berth-${incarnationHash(creator)}-${attempt}`;
}

/** Only the namespace for jobs is believed: elsewhere anyone may give a pod such a name. */
export function originOf(creator: PodCreator, { metadata, spec }: V1Pod): Origin | null {
  if (metadata?.namespace !== creator.jobNamespace || spec?.schedulerName !== creator.schedulerName) return null;
  const [, stamp, attempt] = NAME.exec(metadata.name ?? "") ?? [];
  const isLabelled = Object.entries(LABELS).every(([key, value]) => metadata.labels?.[key] === value);
  return stamp && isLabelled ? { attempt: stamp === incarnationHash(creator) ? Number(attempt) : null } : null;
}

function secondsOf(milliseconds: number): number {
  return Math.min(Math.ceil(milliseconds / 1000), LONGEST_DEADLINE_SECONDS);
}

/** The kubelet expands `$(NAME)` in commands and variables, and turns `$$` into `$`. */
function literal(text: string): string {
  return text.split("$").join("$$");
}

/** The image decides the directory, and the device plugin which GPUs are visible. */
function variablesOf(launch: Launch): Record<string, string> {
  const cwd = launch.payload.container?.workingDir ?? ".";
  const hostfile = `${HOSTFILE.directory}/${HOSTFILE.name}`;
  const { PWD: _directory, CUDA_VISIBLE_DEVICES: _devices, ...ours } = taskVariables(launch, { cwd, hostfile });
  return { ...launch.payload.env, ...ours };
}

function securityOf(user: string | undefined): V1SecurityContext {
  const [runAsUser, runAsGroup] = user?.split(":").map(Number) ?? [];
  return { runAsUser, runAsGroup, allowPrivilegeEscalation: false, seccompProfile: { type: "RuntimeDefault" } };
}

function volumesOf(launch: Launch): { mountPath: string; volume: V1Volume }[] {
  const { shmSize } = launch.payload.container ?? {};
  const shm = { name: "shm", emptyDir: { medium: "Memory", sizeLimit: `${shmSize}` } };
  const fieldRef = { fieldPath: `metadata.annotations['${HOSTFILE.annotation}']` };
  const hostfile = { name: "hostfile", downwardAPI: { items: [{ path: HOSTFILE.name, fieldRef }] } };
  return [
    ...(shmSize ? [{ mountPath: "/dev/shm", volume: shm }] : []),
    ...(hostfileText(launch) === null ? [] : [{ mountPath: HOSTFILE.directory, volume: hostfile }]),
  ];
}

/** Why no pod can be made of it, if none can. */
export function problemOf(launch: Launch): string | undefined {
  try {
    return launchLength(launch) > LONGEST_POD ? tooLong({ ...A_LAUNCH, most: LONGEST_POD }).message : undefined;
  } catch (error) {
    return describeError(error);
  }
}

export function manifestOf(creator: PodCreator, launch: Launch): V1Pod {
  const { order, payload, node } = launch;
  const { image, entrypoint, workingDir, user } = payload.container ?? {};
  const words = [...(entrypoint ?? []), ...commandOf(launch)].map(literal);
  const requests = quantitiesOf(order.resources);
  // CPU is a weight under contention, as it is on an agent's node.
  const { cpu: _weight, ...limits } = requests;
  const volumes = volumesOf(launch);
  const hostfile = hostfileText(launch);
  const annotations = { "berth/job": `${order.job}`, "berth/job-name": order.jobName, "berth/task": `${order.index}` };
  return {
    metadata: {
      namespace: creator.jobNamespace ?? undefined,
      name: podName(creator, order.attempt),
      labels: LABELS,
      annotations: { ...annotations, ...(hostfile !== null && { [HOSTFILE.annotation]: hostfile }) },
    },
    spec: {
      nodeName: node,
      schedulerName: creator.schedulerName,
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      activeDeadlineSeconds: order.timeLimitMs === null ? undefined : secondsOf(order.timeLimitMs),
      terminationGracePeriodSeconds: secondsOf(order.stopGraceMs),
      volumes: volumes.map(({ volume }) => volume),
      containers: [
        {
          name: "task",
          image,
          imagePullPolicy: "IfNotPresent",
          [entrypoint ? "command" : "args"]: words,
          workingDir,
          env: Object.entries(variablesOf(launch)).map(([name, value]) => ({ name, value: literal(value) })),
          resources: { requests, limits },
          securityContext: securityOf(user),
          volumeMounts: volumes.map(({ mountPath, volume }) => ({ name: volume.name, mountPath })),
        },
      ],
    },
  };
}

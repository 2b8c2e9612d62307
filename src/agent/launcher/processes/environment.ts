import type { Payload } from "../../../model/job-spec.ts";
import { MILLI_CPUS } from "../../../model/resources.ts";
import { parameterVariable } from "../../../model/sweep.ts";
import type { Launch } from "../host.ts";
import { CALLING_VARIABLES } from "../sessions/switchboard.ts";
import { type Account, ownIdentity, SYSTEM_PATH } from "./accounts.ts";
import { secretVariables } from "./secrets.ts";

type Variables = Record<string, string>;

interface Peer {
  address: string;
  gpus: number;
}

export interface Places {
  cwd: string;
  /** For a task that gets one. */
  hostfile: string | null;
  /** CUDA numbers from 0 the devices that a process may open. */
  ownGpusOnly?: boolean;
}

const own = { ...ownIdentity(), path: process.env.PATH ?? SYSTEM_PATH };

/** A payload serves every task of an array, so its variables are turned into text once. */
const entriesOf = new WeakMap<Payload, [name: string, entry: string][]>();

export function searchPath(payload: Payload, account: Account | null): string {
  return payload.env.PATH ?? (account ? SYSTEM_PATH : own.path);
}

/** Nothing of the launcher's own environment reaches a task, except PATH and HOME as defaults for its own account. */
export function taskEnvironment(
  launch: Launch,
  account: Account | null,
  places: Places & { path: string },
  further?: Variables,
): string[] {
  const { payload } = launch;
  const { name, home } = account ?? own;
  const variables = Object.assign(secretVariables(launch), taskVariables(launch, places), CALLING_VARIABLES, further);
  variables.PATH ??= places.path;
  variables.HOME ??= payload.env.HOME ?? home;
  variables.USER ??= payload.env.USER ?? name;
  variables.LOGNAME ??= payload.env.LOGNAME ?? variables.USER;

  let entries = entriesOf.get(payload);
  if (!entries) {
    entries = Object.entries(payload.env).map(([key, value]) => [key, `${key}=${value}`]);
    entriesOf.set(payload, entries);
  }
  const env: string[] = [];
  for (const [key, entry] of entries) if (!Object.hasOwn(variables, key)) env.push(entry);
  for (const key in variables) env.push(`${key}=${variables[key]}`);
  return env;
}

/** The contents of the MPI hostfile, for a task that gets one. */
export function hostfileText(launch: Launch): string | null {
  if (!hasHostfile(launch)) return null;
  return peersOf(launch)
    .map(({ address, gpus }) => (gpus > 0 ? `${address} slots=${gpus}\n` : `${address}\n`))
    .join("");
}

function hasHostfile({ order, payload }: Launch): boolean {
  return order.gang !== null || payload.dialect === "dstack";
}

export function taskVariables(launch: Launch, places: Places): Variables {
  const { order, node } = launch;
  const variables: Variables = {
    PWD: places.cwd,
    BERTH_JOB_ID: String(order.job),
    BERTH_TASK_INDEX: String(order.index),
    BERTH_TASK_COUNT: String(order.taskCount),
    BERTH_ATTEMPT_ID: String(order.attempt),
    BERTH_RESTART_COUNT: String(order.restartCount),
    BERTH_NODE: node,
    BERTH_CPUS: String((order.resources[MILLI_CPUS] ?? 0) / 1000),
    BERTH_GPUS: String(order.gpus.length),
    CUDA_VISIBLE_DEVICES: (places.ownGpusOnly ? [...order.gpus.keys()] : order.gpus).join(","),
  };
  if (order.item !== null || launch.payload.placeholders) variables.BERTH_ITEM = order.item ?? String(order.index);
  for (const name in order.parameters) variables[parameterVariable(name)] = order.parameters[name] as string;
  if (order.port !== null) variables.BERTH_PORT = String(order.port);
  if (order.gang) {
    const addresses = order.gang.peers.map((peer) => peer.address);
    variables.BERTH_RANK = String(order.index);
    variables.BERTH_NODE_ADDRESSES = addresses.join(",");
    variables.NODE_RANK = String(order.index);
    variables.MASTER_ADDR = addresses[0] ?? "";
    variables.MASTER_PORT = String(order.gang.masterPort);
  }
  if (!places.hostfile || !hasHostfile(launch)) return variables;
  return { ...variables, ...dstackVariables(launch, places.cwd, places.hostfile) };
}

function dstackVariables(launch: Launch, cwd: string, hostfile: string): Variables {
  const { order } = launch;
  const peers = peersOf(launch);
  return {
    DSTACK_RUN_NAME: order.jobName,
    DSTACK_RUN_ID: String(order.job),
    DSTACK_JOB_ID: String(order.attempt),
    DSTACK_WORKING_DIR: cwd,
    DSTACK_NODES_NUM: String(peers.length),
    DSTACK_NODE_RANK: String(order.gang ? order.index : 0),
    DSTACK_MASTER_NODE_IP: peers[0]?.address ?? "",
    DSTACK_NODES_IPS: peers.map((peer) => peer.address).join("\n"),
    DSTACK_GPUS_PER_NODE: String(order.gpus.length),
    DSTACK_GPUS_NUM: String(peers.reduce((total, peer) => total + peer.gpus, 0)),
    DSTACK_MPI_HOSTFILE: hostfile,
  };
}

/** A task that is no gang's has only itself to reach. */
function peersOf({ order }: Launch): Peer[] {
  return order.gang?.peers ?? [{ address: "127.0.0.1", gpus: order.gpus.length }];
}

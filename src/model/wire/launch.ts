import { MILLI_CPUS } from "../base/resources.ts";
import { expandPlaceholders, type Placeholders, placeholdersAt } from "../job/placeholders.ts";
import type { Payload } from "../job/spec.ts";
import { parameterVariable } from "../job/sweep.ts";
import type { NodeInfo } from "../node/node.ts";
import type { StartOrder } from "./protocol.ts";

/** The command and the variables of one attempt, which are the same under an agent and in a pod. */

export interface Launch {
  order: StartOrder;
  payload: Payload;
  node: string;
  runtime?: NodeInfo["runtime"];
}

export type Variables = Record<string, string>;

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

export function placeholdersOf({ order, payload }: Launch): Placeholders | null {
  return payload.placeholders
    ? Object.assign(placeholdersAt(order, order.index, order.position), { env: payload.env })
    : null;
}

export function commandOf(launch: Launch): string[] {
  const values = placeholdersOf(launch);
  const command = launch.payload.commands[launch.order.part] ?? [];
  return values ? command.map((argument) => expandPlaceholders(argument, values)) : command;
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

/**
 * Python holds back what it prints to a pipe, and loses it when it is killed. A batch script gets only the environment
 * that its own system would give it.
 */
function unbuffersPython({ batch, env, secretEnv }: Payload): boolean {
  return !batch && env.PYTHONUNBUFFERED === undefined && secretEnv?.PYTHONUNBUFFERED === undefined;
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
  if (unbuffersPython(launch.payload)) variables.PYTHONUNBUFFERED = "1";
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

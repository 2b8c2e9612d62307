import { MILLI_CPUS } from "../../../model/base/resources.ts";
import type { Container } from "../../../model/job/environment-spec.ts";
import { commandOf, type Launch } from "../../../model/wire/launch.ts";
import type { Account } from "../../os/accounts.ts";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { Image } from "./image.ts";
import { INSIDE, type Mount } from "./mounts.ts";
import type { Runtime } from "./runtime.ts";

/** A job's text is always the value in a `--name=value`, or comes after `--`, so none of it can become an option. */

export interface ContainerPlan {
  name: string;
  launch: Launch;
  spec: Container;
  /** Set where a root agent runs it for someone else. */
  account: Account | null;
  mounts: Mount[];
  image: Image;
}

/** A root agent's container is confined to what its submitter's account could do outside one. */
export function checkRights({ privileged, user }: Container, account: Account | null, node: string): void {
  if (!account) return;
  const isOwn = user === undefined || [account.name, `${account.uid}`, `${account.uid}:${account.gid}`].includes(user);
  if (isOwn && !privileged) return;
  const request = privileged ? "be privileged" : `run as ${quoted(user ?? "")}`;
  throw new Unstartable(
    `on node ${node} your containers run as ${account.name}, so this one cannot ${request}; that needs a user whose --unix-user is root`,
  );
}

/** Whether its user is one of the job's or the image's choice, other than root. */
export function hasOtherUser({ spec, account, image }: ContainerPlan): boolean {
  return !account && !/^(0|root)?(:|$)/.test(spec.user || image.user);
}

/** An image's own command may depend on the image's directory. */
export function workingDirectory({ launch, spec, image }: ContainerPlan): string {
  return (
    spec.workingDir ?? launch.payload.cwd ?? (image.workingDir === "/" ? null : image.workingDir) ?? INSIDE.scratch
  );
}

export function createArguments(runtime: Runtime, plan: ContainerPlan, variables: string[]): string[] {
  const { name, launch, spec, image } = plan;
  const words = [...(spec.entrypoint ?? []), ...commandOf(launch)];
  const entrypoint = spec.entrypoint && (words.shift() ?? "");
  // Podman reads a value that looks like JSON as a list.
  const program = runtime.name === "podman" ? JSON.stringify([entrypoint]) : entrypoint;
  return [
    ...["create", `--name=${name}`, "--pull=never", "--log-driver=none", "--no-healthcheck"],
    // Ports are booked on the node, and a gang's ranks reach each other at the nodes' addresses.
    "--network=host",
    ...(runtime.name === "podman" ? ["--http-proxy=false"] : []),
    // Docker's is always 022.
    ...(runtime.name === "podman" && launch.payload.umask ? [`--umask=${launch.payload.umask}`] : []),
    ...(runtime.hasInit ? ["--init"] : []),
    ...(launch.payload.stdin ? ["--interactive"] : []),
    ...(launch.payload.stdin?.terminal ? ["--tty"] : []),
    ...identity(plan),
    ...limits(runtime, plan),
    ...devices(runtime, launch.order.gpus),
    ...directories(runtime, plan),
    ...variables,
    ...(entrypoint === undefined ? [] : [`--entrypoint=${program}`]),
    ...["--", image.id, ...words],
  ];
}

function identity({ spec, account }: ContainerPlan): string[] {
  if (!account) return [...(spec.user ? [`--user=${spec.user}`] : []), ...(spec.privileged ? ["--privileged"] : [])];
  const groups = account.groups.map((group) => `--group-add=${group}`);
  return [`--user=${account.uid}:${account.gid}`, ...groups, "--cap-drop=ALL", "--security-opt=no-new-privileges"];
}

function limits(runtime: Runtime, { launch: { order }, spec }: ContainerPlan): string[] {
  const memory = order.memoryLimitBytes;
  const shares = Math.min(262_144, Math.max(2, Math.round((order.resources[MILLI_CPUS] ?? 0) * 1.024)));
  return [
    ...(memory === null ? [] : [`--memory=${memory}`, `--memory-swap=${memory}`]),
    ...(runtime.weighsCpus ? [`--cpu-shares=${shares}`] : []),
    ...(spec.shmSize ? [`--shm-size=${spec.shmSize}`] : []),
  ];
}

function devices(runtime: Runtime, gpus: string[]): string[] {
  if (runtime.name === "podman") return gpus.map((gpu) => `--device=nvidia.com/gpu=${gpu}`);
  // Docker reads this value as CSV, so the quotes are part of it.
  return gpus.length > 0 ? [`--gpus="device=${gpus.join(",")}"`] : [];
}

function directories(runtime: Runtime, plan: ContainerPlan): string[] {
  const { mounts, image } = plan;
  const directory = workingDirectory(plan);
  const volumes = mounts.map(({ source, target, readOnly }) => volume([source, target], readOnly));
  const isMounted = mounts.some(({ target }) => `${directory}/`.startsWith(`${target}/`));
  // Docker makes a missing working directory. Podman does so only for a volume, which starts with the image's files.
  if (runtime.name === "podman" && !isMounted && ![image.workingDir, "/"].includes(directory)) {
    volumes.push(volume([directory], false));
  }
  // Under SELinux a container could otherwise read no volume, unless the user's files were relabelled.
  return [`--workdir=${directory}`, ...volumes, "--security-opt=label=disable"];
}

function volume(paths: string[], readOnly: boolean): string {
  const odd = paths.find((path) => path.includes(":"));
  if (odd) throw new Unstartable(`a container cannot mount ${quoted(odd)}, because it has a colon in it`);
  return `--volume=${paths.join(":")}${readOnly ? ":ro" : ""}`;
}

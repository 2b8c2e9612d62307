import { formatDuration } from "../../model/base/quantities.ts";
import type { Blocks, ElasticSpec } from "../../model/fleet/spec.ts";
import type { SshFleet, SshHost, SshLogin } from "../../model/fleet/ssh-hosts.ts";
import { pairs, plural } from "../../wording/values.ts";
import { printFields } from "../terminal/table.ts";
import { commandFields, describeNeeds, joined, type Row } from "./phrases.ts";

function describeBlocks(blocks: Blocks): string {
  if (blocks === "auto") return "a block for each GPU, or else for each CPU";
  return blocks === "shared" ? "shared" : plural(blocks, "block");
}

function describeLogin({ user, hostname, port, identityFile }: SshLogin): string {
  const address = joined([user ?? "", hostname], "@");
  return joined([address, port !== null && `port ${port}`, identityFile !== null && `with ${identityFile}`], " ");
}

function describeHost(host: SshHost): string {
  return joined([
    `${host.node}: ${describeLogin(host)}`,
    host.proxyJump !== null && `through ${describeLogin(host.proxyJump)}`,
    host.sudo && "as root, through sudo",
    host.internalIp !== null && `at ${host.internalIp} to other nodes`,
    describeBlocks(host.blocks),
  ]);
}

function sshRows({ hosts, network, labels, env }: SshFleet): Row[] {
  return [
    ...hosts.map((host): Row => ["host", describeHost(host)]),
    ["network", network],
    ["labels", pairs(labels)],
    ["variables", Object.keys(env).join(", ")],
  ];
}

function providerRows({ provider }: ElasticSpec): Row[] {
  if (provider.type === "local") return [["provider", "local: agents on the server's machine"]];
  if (provider.create.length === 0) return [["provider", "none"]];
  return (["create", "list", "destroy"] as const).flatMap((name) => commandFields(name, provider[name]));
}

function elasticRows(fleet: ElasticSpec): Row[] {
  const { min, target, max, idleMs } = fleet;
  const { gpuModel, cpus = 0, ...resources } = fleet.resources;
  return [
    ["instances", min === max ? min : `${min} to ${max}, ${target} at first`],
    ...providerRows(fleet),
    ["each has", describeNeeds({ ...resources, cpus, gpuModels: gpuModel ? [gpuModel] : undefined })],
    ["each is", describeBlocks(fleet.blocks)],
    ["labels", pairs(fleet.labels)],
    ["idle ones", idleMs === null || min === max ? "stay" : `go after ${formatDuration(idleMs)}`],
    ["must join in", formatDuration(fleet.joinTimeoutMs)],
  ];
}

export function printFleet(name: string, fleet: SshFleet | ElasticSpec): void {
  printFields([["fleet", name, "bold"], ...(fleet.kind === "ssh" ? sshRows(fleet) : elasticRows(fleet))]);
}

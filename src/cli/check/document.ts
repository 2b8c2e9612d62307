import type { TemplateDocument } from "../../formats/argo/document.ts";
import type { Document } from "../../formats/read.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import { counted } from "../../model/base/words.ts";
import type { Blocks, ElasticSpec } from "../../model/fleet/spec.ts";
import type { SshFleet, SshHost, SshLogin } from "../../model/fleet/ssh-hosts.ts";
import type { ReservationSpec } from "../../model/reservation/spec.ts";
import { describeAmounts, joined, localTime, pairs } from "../../wording/values.ts";
import { printFields } from "../terminal/table.ts";
import { printJob } from "./job.ts";
import { commandFields, describeAccess, describeNeeds, type Row } from "./phrases.ts";
import { printQueues } from "./queues.ts";
import { workflowRows } from "./workflow.ts";

/** What `berth check` says of each kind of document. */
export async function printDocument(document: Document): Promise<void> {
  if (document.type === "fleet") printFleet(document.name, document.fleet);
  else if (document.type === "reservation") printReservation(document.spec);
  else if (document.type === "queues") await printQueues(document.config);
  else if (document.type === "template") printTemplate(document);
  else printJob(document.spec, document.localFiles);
}

function printTemplate({ name, clusterScope, templates, spec, problem }: TemplateDocument): void {
  printFields([
    ["template", name, "bold"],
    ["stored for", clusterScope ? "everyone" : "you"],
    ["offers", templates.join(", ")],
    ["cannot run alone", problem],
    ...(spec?.workflow ? workflowRows(spec.workflow) : []),
  ]);
}

function printReservation(spec: ReservationSpec): void {
  const { cpus, gpus = 0, memory = 0, repeat } = spec;
  const what = joined([
    spec.nodes && counted(spec.nodes, "node"),
    spec.hosts?.join(", "),
    spec.allNodes && "all nodes",
    cpus && `${describeAmounts({ cpus, memory, gpus })} of one node`,
    spec.on && `with ${pairs(spec.on)}`,
  ]);
  printFields([
    ["reservation", spec.name, "bold"],
    ["holds", what],
    ["start", spec.start === "now" || spec.start === "earliest" ? spec.start : localTime(spec.start)],
    ["duration", formatDuration(spec.durationMs)],
    ["repeats", repeat && `${repeat.cron} in ${repeat.timeZone}, until ${localTime(repeat.until)}`],
    ["for", spec.maintenance ? "maintenance: nothing runs in it" : describeAccess(spec) || "you"],
    ["ends early", spec.removeOnIdle ? "once it is idle" : null],
    ["preempts", spec.preempt ? "work that is in the way" : null],
  ]);
}

function describeBlocks(blocks: Blocks): string {
  if (blocks === "auto") return "a block for each GPU, or else for each CPU";
  return blocks === "shared" ? "shared" : counted(blocks, "block");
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

function printFleet(name: string, fleet: SshFleet | ElasticSpec): void {
  printFields([["fleet", name, "bold"], ...(fleet.kind === "ssh" ? sshRows(fleet) : elasticRows(fleet))]);
}

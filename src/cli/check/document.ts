import type { TemplateDocument } from "../../formats/argo/document.ts";
import type { Document } from "../../formats/read.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import type { ReservationSpec } from "../../model/reservation/spec.ts";
import { describeAmounts, localTime, pairs, plural } from "../../wording/values.ts";
import { printFields } from "../terminal/table.ts";
import { printFleet } from "./fleet.ts";
import { printJob } from "./job.ts";
import { describeAccess, joined } from "./phrases.ts";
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
    spec.nodes && plural(spec.nodes, "node"),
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

import { formatDuration } from "../../model/base/quantities.ts";
import { counted, listed } from "../../model/base/words.ts";
import { describeOpenTo } from "../../model/node/access.ts";
import type { ClusterEvent, EventBody } from "../../model/records/events.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { EventView } from "../../model/wire/views.ts";
import { redactions } from "./event-privacy.ts";
import { ending } from "./jobs.ts";

type Messages = { [Type in EventBody["type"]]: (event: EventBody & { type: Type }) => string };

const MEMBER_STATES = {
  joining: "is expected",
  joined: "has joined",
  leaving: "is leaving",
  destroying: "is being destroyed",
  gone: "is gone",
};

const MESSAGES: Messages = {
  "job.submitted": (e) =>
    `${e.user} submitted job ${e.job} to ${e.queue}${e.tasks > 0 ? `, with ${counted(e.tasks, "task")}` : ""}`,
  "job.changed": ({ job, by, from, to }) => {
    const changed = (Object.keys(to) as (keyof typeof to)[]).filter((term) => from[term] !== to[term]);
    return `${by} changed job ${job}: ${changed.map((term) => `${term} from ${from[term]} to ${to[term]}`).join(", ") || "nothing"}`;
  },
  "job.started": (e) => `job ${e.job} started`,
  "job.cancelled": (e) => `${e.by} cancelled ${e.tasks === null ? "" : `tasks ${e.tasks} of `}job ${e.job}`,
  "job.requeued": (e) => `${e.by} requeued ${e.tasks === null ? "" : `tasks ${e.tasks} of `}job ${e.job}`,
  "job.retried": (e) => `${e.by} reopened ${counted(e.reopened, "task")} of job ${e.job}`,
  "job.suspended": (e) => `job ${e.job} was suspended${by(e.by)}`,
  "job.resumed": (e) => `job ${e.job} was resumed${by(e.by)}`,
  "job.bound": (e) => `job ${e.job} was bound to reservation ${e.reservation}`,
  "job.unbound": (e) => `job ${e.job} is no longer bound to reservation ${e.reservation}`,
  "job.preempting": (e) => `${counted(e.victims.length, "attempt")} must make room for job ${e.job}`,
  "job.ended": (e) => `job ${e.job} ended: ${ending(e.state, e.reason)}`,
  "job.outvoted": (e) =>
    `node ${e.node} was outvoted in job ${e.job}, which reopens ${counted(e.reopened, "task")} that it ran unchecked`,
  "step.resumed": (e) => `${e.by} resumed a paused step of job ${e.job}`,
  "schedule.updated": (e) => `${e.by} updated the schedule of job ${e.job}`,
  "schedule.fired": (e) => `the schedule of job ${e.job} made job ${e.run}, for ${isoTime(e.dueAtMs)}`,
  "schedule.skipped": (e) => `the schedule of job ${e.job} made no run for ${isoTime(e.dueAtMs)}: ${e.reason}`,
  "template.set": (e) => `${e.by} applied ${whose(e.user)} template ${e.name}`,
  "template.removed": (e) => `${e.by} removed ${whose(e.user)} template ${e.name}`,
  "service.updated": (e) => `${e.by} updated the service of job ${e.job}, which is at version ${e.version}`,
  "service.scaled": (e) =>
    `${e.by ?? "autoscaling"} took the service of job ${e.job} from ${e.from} to ${counted(e.to, "replica")}`,
  "service.rolled-out": (e) => `version ${e.version} of the service of job ${e.job} is rolled out`,
  "fleet.applied": (e) => `${e.by} applied fleet ${e.fleet}`,
  "fleet.removing": (e) => `${e.by} is removing fleet ${e.fleet}`,
  "fleet.removed": (e) => `fleet ${e.fleet} was removed`,
  "fleet.member": (e) => `${e.node} of fleet ${e.fleet} ${MEMBER_STATES[e.to]}`,
  "fleet.failed": (e) => `fleet ${e.fleet} could not provide ${e.node}: ${e.cause}`,
  "secret.set": (e) => `${e.user} set the secret ${e.name}`,
  "secret.removed": (e) => `${e.user} removed the secret ${e.name}`,
  "node.joined": (e) => `node ${e.node} joined${e.rejoined ? ", under a removed node's name" : ""}`,
  "node.lost": (e) => `node ${e.node} fell silent and is lost`,
  "node.drained": (e) => `${e.by} drained node ${e.node}`,
  "node.undrained": (e) => `${e.by} undrained node ${e.node}`,
  "node.opened": (e) => `${e.by ?? "the cluster"} opened node ${e.node} to ${describeOpenTo(e.to)}`,
  "fleet.opened": (e) => `${e.by ?? "the cluster"} opened fleet ${e.fleet} to ${describeOpenTo(e.to)}`,
  "node.removed": (e) => `${e.by} removed node ${e.node}`,
  "queues.changed": (e) => (e.by ? `${e.by} changed the queues` : "a queue was made on demand, or finished draining"),
  "app.changed": (e) => `${e.user}'s application ${e.app}, generation ${e.generation}, is ${e.to}`,
  "reservation.granted": (e) => `reservation ${e.reservation.name} was granted: ${terms(e.reservation)}`,
  "reservation.changed": (e) => `reservation ${e.reservation.name} was changed: ${terms(e.reservation)}`,
  "reservation.moved": (e) => `reservation ${e.reservation.name} has other nodes: ${terms(e.reservation)}`,
  "reservation.degraded": (e) => `reservation ${e.name} is degraded: nothing can replace ${listed(e.missing)}`,
  "reservation.repaired": (e) => `reservation ${e.name} is whole again`,
  "reservation.opened": (e) => `a window of reservation ${e.name} opened`,
  "reservation.closed": (e) => `a window of reservation ${e.name} closed`,
  "reservation.ended": (e) => `reservation ${e.name} ended`,
  "reservation.cancelled": (e) => `reservation ${e.name} was cancelled`,
  "user.added": (e) => `${e.by} added user ${e.user}`,
  "user.changed": (e) => `${e.by} changed user ${e.user}`,
  "user.disabled": (e) => `${e.by} disabled user ${e.user}`,
  "user.enabled": (e) => `${e.by} enabled user ${e.user}`,
  "user.removed": (e) => `${e.by} removed user ${e.user}`,
  "token.rotated": (e) => `${e.by} replaced the ${e.token} token`,
  "cluster.restored": () => "the cluster was restored from a backup; its unfinished jobs are suspended",
  "server.leading": () => "a server took the lead",
};

export function eventView(event: ClusterEvent, reader: UserRecord): EventView {
  const { seq, atMs, ...body } = event;
  const describe = MESSAGES[event.type] as ((event: EventBody) => string) | undefined;
  // During an upgrade a later version may have written a type of which this one does not know what is private.
  if (!describe && !reader.admin) return { seq, at: isoTime(atMs), type: event.type, message: event.type };
  return { seq, at: isoTime(atMs), ...body, message: describe?.(event) ?? event.type, ...redactions(event, reader) };
}

function by(user: string | null): string {
  return user === null ? "" : ` by ${user}`;
}

function whose(user: string | null): string {
  return `${user ?? "everyone"}'s`;
}

function terms({ nodes, startsMs, durationMs }: ReservationRecord): string {
  const names = listed(nodes.map((node) => node.name));
  return `${names} from ${isoTime(startsMs[0] as number)} for ${formatDuration(durationMs)}`;
}

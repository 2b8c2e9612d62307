import { formatDuration } from "../../model/base/quantities.ts";
import { type Resources, sum } from "../../model/base/resources.ts";
import { amountOf, counted, listed } from "../../model/base/words.ts";
import { maySeeInside } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { WhyView } from "../../model/wire/views.ts";
import { chargeVaries, leastCharge, mayTakeSeat, type QuotaObstacle, quotaInTheWay } from "../allocation/rules.ts";
import { rolloutAdvice, serviceProgress } from "../kinds/service/explain.ts";
import { scheduleProgress, workflowProgress } from "../kinds/workflow/explain.ts";
import { affordableSeats } from "../scheduling/affordable.ts";
import { huntingGrounds } from "../scheduling/entitlement.ts";
import type { Holds } from "../scheduling/holds.ts";
import { matchNodes } from "../scheduling/matching.ts";
import { survey } from "../scheduling/pass.ts";
import { preemptsAtMs } from "../scheduling/preemption.ts";
import { Eviction } from "../scheduling/victim-search.ts";
import { type DemandPart, seatOn, seatsOn, totalOf } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { blockersOf } from "./blockers.ts";
import { closedAgainst } from "./closed.ts";
import type { Finding } from "./finding.ts";
import { misfit } from "./misfit.ts";
import { heldBackOnNodes } from "./node-share.ts";
import { withProvisioning } from "./provisioning.ts";
import { uploadProgress } from "./uploads.ts";

/** The reasons that lie with the job itself, in the order in which they apply. */
function ownReason(state: State, job: Job, inside: boolean): Finding | undefined {
  const { record, reservation, liveCount } = job;
  const { startAtMs, maxParallel, gang } = record.definition;
  if (record.state === "stopping" && !job.workflow) {
    return { code: "running", reason: `waiting for ${counted(liveCount, "task")} to stop` };
  }
  const heldBack = heldBackOnNodes(job);
  if (heldBack) return heldBack;
  const wantsCopies = (job.poll?.startsWanted ?? 0) > 0;
  if (
    (record.counts.pending === 0 && (record.kind === "batch" || record.kind === "pod") && !wantsCopies) ||
    (gang && liveCount > 0)
  )
    return { code: "running", reason: "no task is waiting" };
  if (job.pod?.withheld) return { code: "pod", reason: job.pod.withheld };
  const suspended = record.suspended || job.behind !== null;
  if (suspended && state.users.get(record.user)?.disabled) {
    const suggestions = [`berth user change ${record.user} --enable`];
    return { code: "suspended", reason: `its owner, ${record.user}, is disabled`, suggestions };
  }
  if (suspended) return { code: "suspended", reason: "it is suspended", suggestions: [`berth resume ${record.id}`] };
  if (record.waitsFor.length > 0) {
    const jobs = record.waitsFor.length === 1 ? "job" : "jobs";
    return { code: "dependency", reason: `it waits for ${jobs} ${listed(record.waitsFor)} to end` };
  }
  if (startAtMs !== null && startAtMs > state.nowMs) {
    return { code: "start-time", reason: `it may not start before ${isoTime(startAtMs)}`, startsAtMs: startAtMs };
  }
  if (job.demand.size > 0 && liveCount >= (maxParallel ?? Number.POSITIVE_INFINITY)) {
    return { code: "max-parallel", reason: `it has ${counted(liveCount, "task")} running, its --max-parallel` };
  }
  if (reservation?.record.state === "waiting") {
    const { name, startMs } = reservation;
    const suggestions = [`berth reservation unbind ${name} ${record.id}`];
    return {
      code: "window",
      reason: `its reservation ${name} opens at ${isoTime(startMs)}`,
      startsAtMs: startMs,
      suggestions,
    };
  }
  if (record.schedule) return scheduleProgress(record.schedule, inside);
  if (record.service && job.startsWanted(state.nowMs) === 0) return serviceProgress(state, job, record.service, inside);
  if (record.rooms.length === 0) return undefined;
  const victims = new Set(record.rooms.flatMap((room) => room.victims).filter((id) => state.attempts.has(id)));
  const nodes = listed([...new Set(record.rooms.flatMap((room) => room.nodes))]);
  return {
    code: "preempting",
    reason: `room is being made for it on ${nodes}: ${counted(victims.size, "task")} yet to stop`,
  };
}

/** What a start would be charged: on the nodes that have room, if no choice of them is within its quotas. */
function chargeInQuestion(state: State, job: Job): Resources {
  const least = leastCharge(state, job);
  if (!chargeVaries(state, job) || quotaInTheWay(job, least)) return least;
  const withRoom = ({ shape }: DemandPart): Node[] =>
    [...state.index.usable()].filter((node) => mayTakeSeat(job, seatOn(node, shape), state.nowMs));
  const nodes = affordableSeats(job, withRoom) ? undefined : matchNodes(job.demand, withRoom);
  return nodes ? totalOf(seatsOn(nodes, job.demand)) : least;
}

function quotaReason({ demand }: Job, charge: Resources, { quota, resource }: QuotaObstacle): Finding {
  if (resource === null) {
    const most = counted(quota.maxApplications, "running application");
    return { code: "quota", reason: `${quota.title} is ${most}, and it has ${quota.applications.size}` };
  }
  const [most, used, asked] = [quota.max, sum(quota.used, quota.earmarked), charge].map((of) => of[resource] ?? 0) as [
    number,
    number,
    number,
  ];
  const say = (amount: number): string => amountOf(resource, amount);
  const suggestions = [
    ...(most > used && (demand.total[resource] ?? 0) > most - used
      ? [`asking for ${say(most - used)} or less would stay within it`]
      : []),
    ...(quota.person ? ["--preemptible work may go beyond a user's or group's limit"] : []),
  ];
  const needs = demand.exclusive ? "a whole node" : say(asked);
  return {
    code: "quota",
    reason: `${quota.title} is ${say(most)}, with ${say(used)} in use; it needs ${needs} more`,
    suggestions,
  };
}

/** Explains any number of jobs as things stand, surveying the holds once. */
export class Explainer {
  private readonly surveys = new Map<Reservation | null, Holds>();
  private readonly canPreempt = new Map<string, boolean>();
  private readonly byDemand = new Map<string, Finding>();

  /**
   * Each kind of job takes a look at every node. Once `looksLeft` are spent, further kinds get a general reason.
   * Without an `asker`, it says only what anyone may read.
   */
  constructor(
    private readonly state: State,
    private looksLeft = Number.POSITIVE_INFINITY,
    private readonly asker?: UserRecord,
  ) {}

  why(job: Job): WhyView {
    const { code, reason, details = [], suggestions = [], startsAtMs, hold = [], upload } = this.withUploads(job);
    const expectedStart = startsAtMs !== undefined && Number.isFinite(startsAtMs) ? isoTime(startsAtMs) : null;
    const { id, state } = job.record;
    return { job: id, state, code, reason, details, expectedStart, hold, suggestions, ...(upload && { upload }) };
  }

  /** Uploads are the reason where something is in their way, or where nothing else waits. */
  private withUploads(job: Job): Finding {
    const finding = this.find(job);
    const uploads = job.record.uploading ? uploadProgress(this.state, job.record.id, this.asker) : undefined;
    if (!uploads || finding.code === "running") return uploads ?? finding;
    const [first, second] = uploads.upload?.problem ? [uploads, finding] : [finding, uploads];
    return { ...finding, ...first, upload: uploads.upload, details: [second.reason, ...(finding.details ?? [])] };
  }

  private find(job: Job): Finding {
    const { workflow, pod } = job;
    const holder = pod?.facts?.claim?.blocked ? null : pod?.gang?.holder;
    if (holder?.record.startedAtMs === null) {
      const finding = this.find(holder);
      return { ...finding, reason: `its gang, job ${holder.record.id}, waits: ${finding.reason}` };
    }
    const inside = this.asker !== undefined && maySeeInside(this.asker, job.record);
    return (
      ownReason(this.state, job, inside) ??
      (workflow ? workflowProgress(this.state, workflow, inside, (run) => this.find(run)) : this.outsideReason(job))
    );
  }

  private outsideReason(job: Job): Finding {
    const { state } = this;
    const unfit = misfit(state, job);
    const charge = chargeInQuestion(state, job);
    const obstacle = quotaInTheWay(job, charge);
    const present = obstacle && !unfit ? quotaReason(job, charge, obstacle) : (unfit ?? this.contention(job));
    // A quota that only the present nodes' sizes would pass may have room for a smaller instance.
    const isBeyondHelp = !unfit && quotaInTheWay(job, job.demand.total);
    const finding = isBeyondHelp ? present : withProvisioning(state, job, present);
    return { ...finding, suggestions: [...(finding.suggestions ?? []), ...rolloutAdvice(job)] };
  }

  private contention(job: Job): Finding {
    const { state } = this;
    const holds = this.surveys.get(job.reservation) ?? survey(state, job.reservation);
    this.surveys.set(job.reservation, holds);
    const hold = holds.byJob.get(job);
    const key = `${hold ? job.record.id : job.reservation?.name} ${job.fitKey}`;
    const known = this.byDemand.get(key);
    if (this.looksLeft <= 0)
      return known ?? { code: "resources", reason: `it waits for room; berth why ${job.record.id} says more` };
    if (!known) this.looksLeft -= state.index.usableCount;
    const finding = known ?? this.besideClosed(job, blockersOf(state, job, holds));
    this.byDemand.set(key, finding);

    const preemption = this.preemption(job, holds);
    const details = [...(finding.details ?? []), ...this.standing(job, holds), ...(preemption?.details ?? [])];
    const startsAtMs = Math.min(hold?.atMs ?? Number.POSITIVE_INFINITY, preemption?.atMs ?? Number.POSITIVE_INFINITY);
    return { ...finding, details, startsAtMs, hold: hold?.seats.map(({ node }) => node.name) };
  }

  private besideClosed({ demand, reservation }: Job, finding: Finding): Finding {
    const closed = reservation ? undefined : closedAgainst(this.state, demand);
    return closed ? { ...finding, details: [...(finding.details ?? []), closed.reason] } : finding;
  }

  /** Nothing is promised without victims in sight. */
  private preemption(job: Job, holds: Holds): { details: string[]; atMs?: number } | undefined {
    const { state } = this;
    const atMs = job.reservation || job.demand.preemptible ? undefined : preemptsAtMs(state, job);
    if (atMs === undefined) return undefined;
    const key = `${job.queue.path} ${job.record.user} ${job.fitKey}`;
    const plan = (): boolean =>
      new Eviction(state, job, huntingGrounds(job, job.demand.total), holds).plan() !== undefined;
    const possible = atMs > state.nowMs && (this.canPreempt.get(key) ?? plan());
    if (atMs > state.nowMs) this.canPreempt.set(key, possible);
    const prospect = possible
      ? `it may preempt in ${formatDuration(atMs - state.nowMs)}`
      : "no work that it may preempt would make room";
    return { details: [`its queue is below its guarantee: ${prospect}`], atMs: possible ? atMs : undefined };
  }

  private standing(job: Job, holds: Holds): string[] {
    const held = [...holds.byJob.keys()];
    const ahead = held.slice(0, holds.byJob.has(job) ? held.indexOf(job) : undefined).map(({ record }) => record.id);
    return [
      ...(ahead.length > 0 ? [`it is behind ${ahead.length === 1 ? "job" : "jobs"} ${listed(ahead)}`] : []),
      ...(holds.byJob.get(job)?.atMs === Number.POSITIVE_INFINITY
        ? ["its start depends on work that has no time limit"]
        : []),
    ];
  }
}

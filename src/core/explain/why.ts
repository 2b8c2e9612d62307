import { formatDuration } from "../../model/base/quantities.ts";
import { type Resources, sum } from "../../model/base/resources.ts";
import { amountOf, counted, listed } from "../../model/base/words.ts";
import { maySeeInside } from "../../model/records/ownership.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { WhyView } from "../../model/wire/views.ts";
import { chargeVaries, leastCharge, mayPlace, type QuotaObstacle, quotaInTheWay } from "../allocation/rules.ts";
import { affordablePlacements } from "../scheduling/affordable.ts";
import { preemptionScope } from "../scheduling/entitlement.ts";
import type { Holds } from "../scheduling/holds.ts";
import { matchNodes } from "../scheduling/matching.ts";
import { survey } from "../scheduling/pass.ts";
import { preemptsAtMs } from "../scheduling/preemption.ts";
import { VictimSearch } from "../scheduling/victim-search.ts";
import { placementOn, placementsOn, totalOf } from "../state/live/allocation.ts";
import type { Finding } from "../state/live/controller.ts";
import type { DemandPart } from "../state/live/demand.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { Reservation } from "../state/live/reservation.ts";
import type { State } from "../state/state.ts";
import { blockersOf, heldBackOnNodes } from "./blockers.ts";
import { closedAgainst } from "./closed.ts";
import { misfit } from "./misfit.ts";
import { withProvisioning } from "./provisioning.ts";
import { uploadProgress } from "./uploads.ts";

/** The reasons that lie with the job itself, in the order in which they apply. */
function ownReason(state: State, job: Job): Finding | undefined {
  const { record, reservation, liveCount, traits, policy } = job;
  const { startAtMs } = record.definition;
  if (record.state === "stopping" && !traits.makesJobs) {
    return { code: "running", reason: `waiting for ${counted(liveCount, "task")} to stop` };
  }
  const heldBack = heldBackOnNodes(job);
  if (heldBack) return heldBack;
  const hasStartedAll = !traits.makesJobs && !traits.longRunning && (job.halted || job.controller.startable === 0);
  if (hasStartedAll || (traits.together && liveCount > 0)) return { code: "running", reason: "no task is waiting" };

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
  if (!traits.makesJobs && liveCount >= (policy.maxParallel ?? Number.POSITIVE_INFINITY)) {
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
  return undefined;
}

function preempting(state: State, { record }: Job): Finding | undefined {
  if (record.nominations.length === 0) return undefined;
  const victims = new Set(
    record.nominations.flatMap((nomination) => nomination.victims).filter((id) => state.attempts.has(id)),
  );
  const nodes = listed([...new Set(record.nominations.flatMap((nomination) => nomination.nodes))]);
  return {
    code: "preempting",
    reason: `room is being made for it on ${nodes}: ${counted(victims.size, "task")} yet to stop`,
  };
}

/** What a start would be charged: on the nodes that it fits, if no choice of them is within its quotas. */
function chargeInQuestion(state: State, job: Job): Resources {
  const least = leastCharge(state, job);
  if (!chargeVaries(state, job) || quotaInTheWay(job, least)) return least;
  const thatFit = ({ shape }: DemandPart): Node[] =>
    [...state.index.usable()].filter((node) => mayPlace(job, placementOn(node, shape), state.nowMs));
  const nodes = affordablePlacements(job, thatFit) ? undefined : matchNodes(job.demand, thatFit);
  return nodes ? totalOf(placementsOn(nodes, job.demand)) : least;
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
   * Each demand takes a look at every node. Once `looksLeft` are spent, further ones get a general reason.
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
    const inside = this.asker !== undefined && maySeeInside(this.asker, job.record);
    return (
      ownReason(this.state, job) ??
      job.controller.explain?.(inside, (other) => this.find(other)) ??
      preempting(this.state, job) ??
      this.outsideReason(job)
    );
  }

  private outsideReason(job: Job): Finding {
    const { state } = this;
    const unfit = misfit(state, job);
    const charge = chargeInQuestion(state, job);
    const obstacle = quotaInTheWay(job, charge);
    const present = obstacle && !unfit ? quotaReason(job, charge, obstacle) : (unfit ?? this.contention(job));
    // A quota that only the present nodes' sizes would pass may allow a smaller instance.
    const isBeyondHelp = !unfit && quotaInTheWay(job, job.demand.total);
    const finding = isBeyondHelp ? present : withProvisioning(state, job, present);
    return { ...finding, suggestions: [...(finding.suggestions ?? []), ...(job.controller.advice ?? [])] };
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
    return { ...finding, details, startsAtMs, hold: hold?.placements.map(({ node }) => node.name) };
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
      new VictimSearch(state, job, preemptionScope(job, job.demand.total), holds).plan() !== undefined;
    const possible = atMs > state.nowMs && (this.canPreempt.get(key) ?? plan());
    if (atMs > state.nowMs) this.canPreempt.set(key, possible);
    const outlook = possible
      ? `it may preempt in ${formatDuration(atMs - state.nowMs)}`
      : "no work that it may preempt would make room";
    return { details: [`its queue is below its guarantee: ${outlook}`], atMs: possible ? atMs : undefined };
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

import { accumulate, GPUS, type Resources, sum, toAmounts } from "../../model/base/resources.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import { isoTimeIfFinite, spanOf } from "../../model/wire/spans.ts";
import type { Overview, Timeline, TimelineHold, TimelineQuery, TimelineWindow } from "../../model/wire/web-api.ts";
import { nodeState } from "../nodes/view.ts";
import { survey } from "../scheduling/pass.ts";
import { plannedEndMs } from "../state/live/attempt.ts";
import type { Job } from "../state/live/job.ts";
import type { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

/** The cluster at a glance: what runs, what is promised, and what will come free. */

const MOST_WINDOWS_PER_RESERVATION = 100;
const GPU_RELEASES_TOLD = 4;

export type NodeSelection = Pick<TimelineQuery, "match" | "gpus" | "offset" | "limit">;

/** What the live attempts hold. Together with those that ended up to `seq`, they are all that there have been. */
export interface LiveUse {
  seq: number;
  nowMs: number;
  attempts: { placedAtMs: number; resources: Resources }[];
}

function matches({ name, record: { info } }: Node, part: string): boolean {
  const labels = Object.entries(info.labels).map((pair) => pair.join("="));
  const texts = [name, info.fleet, info.gpus[0]?.model, ...labels];
  return texts.some((text) => text?.toLowerCase().includes(part));
}

/** A step goes by its workflow's name, since its own may hold items that are not for everyone's eyes. */
function shownAs(job: Job): { job: number; name: string; user: string } {
  const { id, name, user } = (job.partOf ?? job).record;
  return { job: id, name, user };
}

function holdsByNode(state: State): Map<Node, TimelineHold[]> {
  const holds = new Map<Node, TimelineHold[]>();
  const open = [...state.reservations.values()].filter(({ record }) => record.state === "active");
  for (const scope of [null, ...open]) {
    for (const { job, placements, atMs } of survey(state, scope).byJob.values()) {
      const period = { start: isoTimeIfFinite(atMs), end: isoTimeIfFinite(atMs + job.demand.plannedMs) };
      for (const { node, booking } of placements) {
        holds.set(node, [...(holds.get(node) ?? []), { ...shownAs(job), ...period, amounts: toAmounts(booking) }]);
      }
    }
  }
  return holds;
}

function windowsOn(node: Node, fromMs: number, toMs: number): TimelineWindow[] {
  return [...node.reservations].flatMap((reservation) => {
    const { name, owner, maintenance, startsMs, durationMs } = reservation.record;
    const amounts = toAmounts(reservation.claimOn(node));
    return startsMs
      .filter((startMs) => startMs < toMs && startMs + durationMs > fromMs)
      .slice(0, MOST_WINDOWS_PER_RESERVATION)
      .map((ms) => ({ name, owner, maintenance, amounts, start: isoTime(ms), end: isoTime(ms + durationMs) }));
  });
}

/** The present and the future of some nodes. Their past is in the store. */
export function liveTimeline(state: State, selection: NodeSelection, fromMs: number, toMs: number): Timeline {
  const { gpus, offset, limit } = selection;
  const part = selection.match.toLowerCase();
  const nodes = [...state.nodes.values()]
    .filter((node) => (!gpus || node.capacity[GPUS]) && (part === "" || matches(node, part)))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const holds = holdsByNode(state);
  const rows = nodes.slice(offset, offset + limit).map((node) => ({
    node: {
      name: node.name,
      state: nodeState(node),
      capacity: toAmounts(node.capacity),
      used: toAmounts(sum(node.capacity, node.free, -1)),
    },
    spans: [...node.attempts].map((each) => spanOf(each.record, shownAs(each.job).name, plannedEndMs(each))),
    crowdedUntil: null,
    holds: holds.get(node) ?? [],
    windows: windowsOn(node, fromMs, toMs),
  }));
  return { now: isoTime(state.nowMs), total: nodes.length, offset, rows };
}

function freeGpus(state: State): Overview["freeGpus"] {
  let count = 0;
  const releases = new Map<number, number>();
  for (const node of state.index.usable()) {
    if (!node.capacity[GPUS]) continue;
    const open = [...node.reservations].filter(({ record }) => record.state === "active");
    let unclaimed = open.reduce((left, each) => left - (each.claimOn(node)[GPUS] ?? 0), node.capacity[GPUS]);
    for (const attempt of node.attempts) {
      const gpus = attempt.record.reservation === null ? Math.min(unclaimed, attempt.record.resources[GPUS] ?? 0) : 0;
      const atMs = Math.max(state.nowMs, plannedEndMs(attempt));
      unclaimed -= gpus;
      if (gpus > 0 && Number.isFinite(atMs)) releases.set(atMs, (releases.get(atMs) ?? 0) + gpus);
    }
    count += unclaimed;
  }
  const steps = [{ at: isoTime(state.nowMs), count }];
  for (const [atMs, gpus] of [...releases].sort(([a], [b]) => a - b).slice(0, GPU_RELEASES_TOLD)) {
    count += gpus;
    steps.push({ at: isoTime(atMs), count });
  }
  return steps;
}

export function overview(state: State): Overview {
  const [capacity, used] = [{}, {}];
  for (const node of state.nodes.values()) if (!node.record.lost) accumulate(capacity, node.capacity);
  const byUser = new Map<string, { running: number; waiting: number; used: Record<string, number> }>();
  for (const { record, attempts, traits } of state.jobs.values()) {
    // Their tasks are those of the jobs that they make.
    if (traits.makesJobs) continue;
    const own = byUser.get(record.user) ?? { running: 0, waiting: 0, used: {} };
    byUser.set(record.user, own);
    own.running += attempts.size;
    own.waiting += record.counts.pending;
    for (const attempt of attempts) accumulate(own.used, attempt.record.resources);
  }
  for (const own of byUser.values()) accumulate(used, own.used);
  return {
    nodes: { total: state.nodes.size, usable: state.index.usableCount },
    capacity: toAmounts(capacity),
    used: toAmounts(used),
    submitters: [...byUser].map(([user, own]) => ({ user, ...own, used: toAmounts(own.used) })),
    freeGpus: freeGpus(state),
  };
}

export function liveUse({ counters, nowMs, attempts }: State): LiveUse {
  const held = [...attempts.values()].map(({ record: { placedAtMs, resources } }) => ({ placedAtMs, resources }));
  return { seq: counters.lastSeq, nowMs, attempts: held };
}

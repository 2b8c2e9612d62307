import { type Replica, takesRequests } from "../../../model/records/attempt.ts";
import type { ServiceRecord, Slot } from "../../../model/records/service.ts";
import { requestStop } from "../../lifecycle/stop.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { Job } from "../../state/live/job.ts";
import type { State } from "../../state/state.ts";
import { addSlot, vacateSlot } from "./replicas.ts";

/**
 * Scaling, rolling out and moving are one rule: keep `wanted` fresh replicas, and retire a stale one only when enough
 * others take requests. A replica is stale if it is of an earlier version, or its node is about to be taken from it.
 */

/** How long a retired replica may take over the requests that it has. */
const LAST_REQUESTS_MS = 30_000;

/** Less than the notice that keeps new work off reserved nodes, so that a replica that moves does not come back. */
const MOST_MOVE_LEAD_MS = 1_800_000;

interface Member {
  position: number;
  slot: Slot;
  attempt: Attempt | undefined;
  ready: boolean;
}

/** When a replica must be replaced to be out of a reservation's way, allowing its successor time to start. */
export function movesAtMs({ node, record }: Attempt, { settings }: ServiceRecord): number {
  if (node.record.draining) return 0;
  return (record.stopBy?.termAtMs ?? Number.POSITIVE_INFINITY) - Math.min(settings.startupTimeoutMs, MOST_MOVE_LEAD_MS);
}

/** The replicas that are not on their way out, the most dispensable first. */
function membersOf(job: Job, service: ServiceRecord): Member[] {
  const running = new Map([...job.attempts].map((attempt) => [attempt.record.position, attempt]));
  const worth = ({ ready, attempt }: Member): number => Number(ready) + Number(attempt !== undefined);
  return service.slots
    .flatMap((slot, position) => {
      const attempt = running.get(position);
      if (!slot || (attempt && attempt.record.replica?.retireByMs !== null)) return [];
      return { position, slot, attempt, ready: attempt !== undefined && takesRequests(attempt.record) };
    })
    .sort((a, b) => worth(a) - worth(b) || a.slot.version - b.slot.version || b.position - a.position);
}

function retire(state: State, job: Job, service: ServiceRecord, { position, attempt }: Member): void {
  if (!attempt) {
    vacateSlot(job, service, position);
    return;
  }
  const replica = attempt.record.replica as Replica;
  replica.retireByMs = state.nowMs + LAST_REQUESTS_MS;
  state.attempts.save(attempt.record);
  if (replica.health === "starting") requestStop(state, attempt, "retired");
}

/** When something new is applied, an earlier version's replicas that do not serve are not worth bringing back. */
export function dropUnreadyEarlier(state: State, job: Job, service: ServiceRecord): void {
  for (const member of membersOf(job, service)) {
    if (member.slot.version !== service.version && !member.ready) retire(state, job, service, member);
  }
}

export function roll(state: State, job: Job, service: ServiceRecord): void {
  const { wanted, version, provenVersion, settings } = service;
  const fresh: Member[] = [];
  const stale: Member[] = [];
  for (const member of membersOf(job, service)) {
    const { slot, attempt, ready } = member;
    const moving = attempt !== undefined && movesAtMs(attempt, service) <= state.nowMs;
    if (slot.version === version && !moving) fresh.push(member);
    else if (ready || (!moving && slot.version === provenVersion)) stale.push(member);
    else retire(state, job, service, member);
  }
  while (fresh.length > wanted) retire(state, job, service, fresh.shift() as Member);

  const ready = fresh.filter((member) => member.ready).length;
  const outdated = stale.filter(({ slot }) => slot.version !== version).length;
  const stopsFirst = settings.rollout === "replace" && outdated > 0;
  const spare = stopsFirst ? 0 : Math.max(1, stale.length - outdated);
  while (stale.length > 0 && ready + stale.length > wanted - Number(stopsFirst))
    retire(state, job, service, stale.shift() as Member);

  const occupied = service.slots.filter(Boolean).length;
  // Those that are only finishing their requests hold up a rollout, but not the replacement of what is missing.
  const allowed = Math.max(wanted + spare - occupied, wanted - Number(stopsFirst) - fresh.length - stale.length);
  for (let added = 0; added < Math.min(wanted - fresh.length, allowed); added++) addSlot(job, service);

  if (ready === wanted && wanted > 0 && provenVersion !== version) {
    service.provenVersion = version;
    state.emit({ type: "service.rolled-out", job: job.record.id, version });
  }
}

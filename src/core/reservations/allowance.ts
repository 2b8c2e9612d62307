import { burn, PRICES } from "../../model/base/fuel.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import { type Refused, refuse } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import type { State } from "../state/state.ts";

function nodeTimeLeftMs({ startsMs, durationMs, nodes }: ReservationRecord, nowMs: number): number {
  const leftMs = startsMs.map((startMs) => Math.max(0, Math.min(durationMs, startMs + durationMs - nowMs)));
  return nodes.length * leftMs.reduce((total, ms) => total + ms, 0);
}

function mostNodesAtOnce(records: ReservationRecord[], nowMs: number): number {
  const edges = records.flatMap(({ startsMs, durationMs, nodes }) =>
    startsMs.flatMap((startMs) => [
      { atMs: Math.max(nowMs, startMs), gain: nodes.length },
      { atMs: startMs + durationMs, gain: -nodes.length },
    ]),
  );
  let [held, most] = [0, 0];
  for (const { gain } of edges.sort((a, b) => a.atMs - b.atMs || a.gain - b.gain)) {
    held += gain;
    most = Math.max(most, held);
  }
  return most;
}

/** What no allowance covers. */
export function refuseUnentitled(
  caller: UserRecord,
  wants: { preempt: boolean; maintenance: boolean; allNodes: boolean },
): Refused | undefined {
  if (caller.admin) return undefined;
  if (!caller.allowance) {
    return refuse("forbidden", `${caller.name} may not reserve; an administrator can allow it with berth user allow`);
  }
  const what =
    (wants.preempt && "--preempt") || (wants.maintenance && "--maintenance") || (wants.allNodes && "--all-nodes");
  return what ? refuse("forbidden", `${what} is for administrators`) : undefined;
}

export function refuseOverAllowance(
  state: State,
  caller: UserRecord,
  proposed: ReservationRecord,
): Refused | undefined {
  const { admin, allowance, name } = caller;
  if (admin || !allowance) return undefined;
  const others = [...state.reservations.values()]
    .map(({ record }) => record)
    .filter(({ id, owner }) => owner === name && id !== proposed.id);
  const windows = others.reduce((total, { startsMs }) => total + startsMs.length, proposed.startsMs.length);
  if (others.length >= LIMITS.reservationsPerUser || windows > LIMITS.windowsPerUser) {
    const most = `${LIMITS.reservationsPerUser} reservations, with ${LIMITS.windowsPerUser} windows in all`;
    return refuse("over_limit", `${name} may have ${most}; cancel some first`);
  }
  burn(PRICES.member * windows);
  const nodes = mostNodesAtOnce([proposed, ...others], state.nowMs);
  if (nodes > allowance.nodes)
    return refuse("over_limit", `${name} may reserve ${counted(allowance.nodes, "node")} at a time, not ${nodes}`);
  const totalMs = [proposed, ...others].reduce((total, record) => total + nodeTimeLeftMs(record, state.nowMs), 0);
  if (totalMs <= allowance.nodeTimeMs) return undefined;
  const [total, most] = [formatDuration(totalMs), formatDuration(allowance.nodeTimeMs)];
  return refuse("over_limit", `${name} would have ${total} of node time reserved, and is allowed ${most}`);
}

import { InputError } from "../../model/base/refusal.ts";
import { toListedAmounts, toResources } from "../../model/base/resources.ts";
import type { ReservationRecord, ReservationTarget } from "../../model/reservation/record.ts";
import type { Repeat, ReservationChange, ReservationSpec } from "../../model/reservation/spec.ts";
import { matches, occurrences } from "../../model/schedule/occurrences.ts";
import type { Openings, ReservationTerms } from "../../model/wire/requests.ts";

/** From what people write to what the core takes. */

type TargetFields = Pick<ReservationChange, "nodes" | "hosts" | "allNodes" | "cpus" | "gpus" | "memory" | "on">;

/** `old` is what the terms would replace. Applying a series' file again must not close the window that is open. */
export function toTerms(spec: Omit<ReservationSpec, "name">, nowMs: number, old?: ReservationRecord): ReservationTerms {
  const { start, durationMs, repeat = null, users = [], groups = [], maintenance = false, removeOnIdle = false } = spec;
  const goesOn = repeat && old?.repeat && old.state === "active" && (start === "now" || Date.parse(start) <= nowMs);
  const openings = goesOn ? rescheduled(old, repeat, nowMs) : toOpenings(start, repeat, nowMs);
  return { openings, durationMs, repeat, target: toTarget(spec), users, groups, maintenance, removeOnIdle };
}

/** What `change` leaves out stays as it is in `old`. */
export function toChangedTerms(
  change: ReservationChange,
  old: ReservationRecord,
  nowMs: number,
): Partial<ReservationTerms> {
  const { start, repeat, nodes, hosts, allNodes, cpus, gpus, memory, on, preempt: _, ...plain } = change;
  const terms: Partial<ReservationTerms> = plain;
  if (repeat) terms.repeat = repeat;
  if (start !== undefined) terms.openings = toOpenings(start, repeat ?? old.repeat, nowMs);
  else if (repeat) terms.openings = rescheduled(old, repeat, nowMs);
  if ([nodes, hosts, allNodes, cpus, gpus, memory, on].some((field) => field !== undefined)) {
    terms.target = toTarget({ ...keptOf(old.target, change), ...change });
  }
  return terms;
}

function toOpenings(start: ReservationSpec["start"], repeat: Repeat | null, nowMs: number): Openings {
  if (!repeat) return start === "now" || start === "earliest" ? start : [Date.parse(start)];
  if (start === "earliest")
    throw new InputError("a reservation that repeats cannot start earliest; give a time, or now");
  return occurrences(repeat, start === "now" ? nowMs : Math.max(Date.parse(start), nowMs));
}

/** A window that is open stays open under a new schedule. */
function rescheduled(old: ReservationRecord, repeat: Repeat, nowMs: number): number[] {
  const firstMs = old.startsMs[0] as number;
  if (firstMs > nowMs) return occurrences(repeat, firstMs);
  return [firstMs, ...matches(repeat, Math.max(firstMs + old.durationMs, nowMs))];
}

function toTarget({ nodes, hosts, allNodes, cpus, gpus, memory, on }: TargetFields): ReservationTarget {
  const labels = on ?? {};
  if ([nodes, hosts, allNodes, cpus].filter(Boolean).length !== 1) {
    throw new InputError("say what to reserve with exactly one of nodes, hosts, allNodes and cpus");
  }
  if (cpus !== undefined) {
    return { kind: "part", resources: toResources({ cpus, ...(gpus && { gpus }), ...(memory && { memory }) }), labels };
  }
  if (gpus || memory) throw new InputError("gpus and memory go with cpus; whole nodes are reserved with all they have");
  if (hosts && on) throw new InputError("on chooses among nodes, and hosts names them; give one or the other");
  if (hosts) return { kind: "hosts", hosts: [...new Set(hosts)] };
  return nodes === undefined ? { kind: "all", labels } : { kind: "nodes", count: nodes, labels };
}

/** The old target as fields, less those that a change to another kind of target makes void. */
function keptOf(target: ReservationTarget, { nodes, hosts, allNodes, cpus }: TargetFields): TargetFields {
  if (hosts) return {};
  if (target.kind === "hosts") return nodes || allNodes || cpus ? {} : { hosts: target.hosts };
  const on = target.labels;
  if (nodes || allNodes || (cpus && target.kind !== "part")) return { on };
  if (target.kind === "part") return { on, ...toListedAmounts(target.resources) };
  return target.kind === "nodes" ? { on, nodes: target.count } : { on, allNodes: true };
}

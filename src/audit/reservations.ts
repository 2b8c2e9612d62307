import type { ReservationId } from "../model/base/ids.ts";
import type { JobDefinition } from "../model/job/definition.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import type { ReservationRecord } from "../model/reservation/record.ts";
import { type Amounts, add, overflow, total } from "./amounts.ts";
import type { Findings } from "./findings.ts";
import type { Change } from "./job.ts";
import type { Nodes } from "./nodes.ts";

/** Work without a limit may start on reserved capacity until this long before the window. */
const UNLIMITED_NOTICE_MS = 3_600_000;

/** A reservation as of the present step. */
interface AuditedReservation {
  /** The event that gave it these terms. */
  seq: number;
  record: ReservationRecord;
  /** Of the windows that have not been closed. */
  startsMs: number[];
  nodes: Set<string>;
}

/** When the window that is open at `atMs` opened, if one is. */
function openedAtMs({ startsMs, record }: AuditedReservation, atMs: number): number | undefined {
  const startMs = startsMs.find((candidate) => candidate + record.durationMs > atMs);
  return startMs !== undefined && startMs <= atMs ? startMs : undefined;
}

function openAt(bookings: AuditedReservation[], atMs: number): AuditedReservation[] {
  return bookings.filter((booking) => openedAtMs(booking, atMs) !== undefined);
}

/** Claims only grow when a window opens, so these are the only instants of a span that need looking at. */
function tightestInstants(bookings: AuditedReservation[], fromMs: number, untilMs: number): number[] {
  return [fromMs, ...bookings.flatMap(({ startsMs }) => startsMs.filter((atMs) => atMs > fromMs && atMs < untilMs))];
}

function claims(bookings: AuditedReservation[], capacity: Amounts): Record<string, number> {
  return total(bookings.map(({ record: { target } }) => (target.kind === "part" ? target.resources : capacity)));
}

function termsOf({ startsMs, record }: AuditedReservation): string {
  return JSON.stringify([startsMs, record.durationMs, record.target]);
}

/** Checks that what a reservation claims is promised to nobody else, and left to it while its window is open (P6). */
export class Reservations {
  private readonly bookings = new Map<ReservationId, AuditedReservation>();
  /** Of the unbound attempts that were placed on reserved nodes. */
  private readonly limitEndsMs = new WeakMap<AttemptRecord, number>();
  /** A node that is being removed is taken out of its reservations in the steps before. These are their names. */
  private readonly vacated = new Map<string, string[]>();
  private changedSeq = 0;

  constructor(
    private readonly findings: Findings,
    private readonly nodes: Nodes,
  ) {}

  on(node: string): AuditedReservation[] {
    return this.bookings.size === 0 ? [] : [...this.bookings.values()].filter(({ nodes }) => nodes.has(node));
  }

  /** The reservations that held a node until its removal began. */
  losing(node: string): string[] {
    return this.vacated.get(node) ?? [];
  }

  see(event: ClusterEvent, whole: boolean): void {
    if (event.type === "node.removed") this.vacated.delete(event.node);
    if (event.type.startsWith("reservation.")) this.changedSeq = event.seq;
    if (event.type === "reservation.ended" || event.type === "reservation.cancelled") this.bookings.delete(event.id);
    else if (event.type === "reservation.closed") this.bookings.get(event.id)?.startsMs.shift();
    else if ("reservation" in event && typeof event.reservation === "object") {
      const record = event.reservation;
      const nodes = new Set(record.nodes.filter(({ removed }) => !removed).map(({ name }) => name));
      const booking = { seq: event.seq, record, startsMs: [...record.startsMs], nodes };
      const before = this.bookings.get(record.id);
      const held = before && termsOf(before) === termsOf(booking) ? before.nodes : undefined;
      this.bookings.set(record.id, booking);
      for (const { name, removed } of record.nodes)
        if (removed && before?.nodes.has(name) && !nodes.has(name))
          this.vacated.set(name, [...this.losing(name), record.name]);
      for (const node of nodes) if (whole && !held?.has(node)) this.checkOverlap(booking, node, event.atMs);
    }
  }

  check(attempt: AttemptRecord, definition: JobDefinition): void {
    const bookings = this.on(attempt.node);
    if (attempt.reservation !== null) this.checkBound(attempt, attempt.reservation, bookings);
    else if (bookings.length > 0) this.checkOutsider(attempt, definition, bookings);
  }

  /** A longer limit must be one that the attempt could have been placed with. */
  retime(attempt: AttemptRecord, { from, to, atMs: nowMs }: Change): void {
    if (attempt.reservation !== null || to.timeLimitMs === from.timeLimitMs) return;
    const endMs = attempt.placedAtMs + (to.timeLimitMs ?? Number.POSITIVE_INFINITY);
    if (this.limitEndsMs.has(attempt)) this.limitEndsMs.set(attempt, endMs);
    if (from.timeLimitMs === null || endMs < attempt.placedAtMs + from.timeLimitMs) return;
    const bookings = this.on(attempt.node);
    const capacity = this.capacityOf(attempt.node);
    const hurt = tightestInstants(bookings, nowMs, endMs)
      .map((atMs) => openAt(bookings, atMs))
      .find((open) => open.length > 0 && overflow(claims(open, capacity), attempt.resources, capacity));
    if (hurt) this.report(`attempt ${attempt.id} on ${attempt.node} was extended into the window of`, hurt, [attempt]);
  }

  /**
   * An attempt's record keeps only its last `stopBy`, so this is asked when that one was in force: as the attempt
   * ends, or at the end of the history. An attempt that is late despite its `stopBy` was out of a server's reach.
   */
  checkCleared(attempt: AttemptRecord, nowMs: number): void {
    const bookings = this.on(attempt.node);
    const { joined } = this.nodes.get(attempt.node);
    // A node that has just changed its size reports its exits before its work is planned for afresh.
    if (bookings.length === 0 || !joined || joined.atMs === nowMs) return;
    const begunMs = (booking: AuditedReservation): number[] => booking.startsMs.filter((startMs) => startMs <= nowMs);
    if (bookings.some((booking) => booking.record.id === attempt.reservation && begunMs(booking).length > 0)) return;
    const open = openAt(bookings, nowMs);
    const { capacity } = joined.info;
    if (open.length === 0 || !overflow(claims(open, capacity), attempt.resources, capacity)) return;
    if (attempt.stopBy && attempt.stopBy.killAtMs <= Math.max(...bookings.flatMap(begunMs))) return;
    this.report(`attempt ${attempt.id} on ${attempt.node} was not told to leave before the window of`, open, [attempt]);
  }

  private capacityOf(node: string): Amounts {
    return this.nodes.get(node).joined?.info.capacity ?? {};
  }

  private checkOverlap(booking: AuditedReservation, node: string, nowMs: number): void {
    const others = this.on(node).filter((other) => other !== booking);
    const capacity = this.capacityOf(node);
    if (others.length === 0) return;
    for (const atMs of tightestInstants([booking, ...others], nowMs, Number.POSITIVE_INFINITY)) {
      const rivals = openedAtMs(booking, atMs) === undefined ? [] : openAt(others, atMs);
      if (rivals.length === 0 || !overflow(claims(rivals, capacity), claims([booking], capacity), capacity)) continue;
      this.report(`${node} was promised twice for ${new Date(atMs).toISOString()}, to`, [booking, ...rivals], []);
      return;
    }
  }

  private checkBound(attempt: AttemptRecord, id: ReservationId, bookings: AuditedReservation[]): void {
    const own = openAt(bookings, attempt.placedAtMs).find(({ record }) => record.id === id);
    if (!own) {
      const message = `attempt ${attempt.id} was charged to reservation ${id}, which had no open window on ${attempt.node}`;
      this.findings.add("P6", message, { events: [this.bookings.get(id)?.seq], attempts: [attempt] });
      return;
    }
    const inside = [...this.nodes.get(attempt.node).attempts.values()].filter((other) => other.reservation === id);
    const held = total(inside.map(({ resources }) => resources));
    const over = overflow(held, attempt.resources, claims([own], this.capacityOf(attempt.node)));
    if (over) this.report(`attempt ${attempt.id} took more (${over}) than the claim of`, [own], [attempt, ...inside]);
  }

  private checkOutsider(
    attempt: AttemptRecord,
    { policy: { timeLimitMs, atMostOnce } }: JobDefinition,
    bookings: AuditedReservation[],
  ): void {
    const { placedAtMs, node } = attempt;
    const capacity = this.capacityOf(node);
    this.limitEndsMs.set(attempt, placedAtMs + (timeLimitMs ?? Number.POSITIVE_INFINITY));
    const horizonMs = timeLimitMs ?? (atMostOnce ? Number.POSITIVE_INFINITY : UNLIMITED_NOTICE_MS);
    for (const atMs of tightestInstants(bookings, placedAtMs, placedAtMs + horizonMs)) {
      const open = openAt(bookings, atMs);
      if (open.length === 0) continue;
      const beside = atMs === placedAtMs ? this.settledOutsiders(node, open, atMs) : [];
      const held = add(claims(open, capacity), total(beside.map(({ resources }) => resources)));
      if (!overflow(held, attempt.resources, capacity)) continue;
      const window = atMs === placedAtMs ? "the open window" : "the way of the coming window";
      this.report(`attempt ${attempt.id} was placed on ${node} in ${window} of`, open, [attempt, ...beside]);
      return;
    }
  }

  /** Those let in beside these very windows, and not yet at their limits. Any other may be on its way out. */
  private settledOutsiders(node: string, open: AuditedReservation[], nowMs: number): AttemptRecord[] {
    const { attempts, joined } = this.nodes.get(node);
    const sinceSeq = Math.max(this.changedSeq, joined?.seq ?? 0);
    const sinceMs = Math.max(...open.map((booking) => openedAtMs(booking, nowMs) ?? 0));
    return [...attempts.values()].filter(
      (other) =>
        other.reservation === null &&
        other.placedSeq > sinceSeq &&
        other.placedAtMs >= sinceMs &&
        (this.limitEndsMs.get(other) ?? 0) > nowMs,
    );
  }

  private report(opening: string, bookings: AuditedReservation[], attempts: AttemptRecord[]): void {
    const names = bookings.map(({ record }) => record.name).join(" and ");
    this.findings.add("P6", `${opening} ${names}`, { events: bookings.map(({ seq }) => seq), attempts });
  }
}

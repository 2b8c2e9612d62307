import type { TimeShares } from "../control/time-shares.ts";

/** About what a piece of output costs: reading it, and writing it to the disk or to the agent. */
const PIECE_MS = 0.04;
const BYTES_PER_MS = 256 * 1024;

/** How much of one user's output is read before the launcher does its other work. */
const TURN_MS = 2;

/** Each source that is resumed may fill a turn by itself. */
const RESUMED_PER_TURN = 4;

export interface OutputSource {
  /** While it is held, its output stays with the kernel. */
  holdForTurn(held: boolean): void;
}

interface Turn {
  spentMs: number;
  held: Set<OutputSource>;
}

/** Keeps a steady flow of output from holding up the launcher. Each user's sources are resumed in rotation. */
export class OutputTurns {
  private readonly turns = new Map<string, Turn>();

  constructor(private readonly time: TimeShares) {}

  printed(user: string, source: OutputSource, bytes: number): void {
    const turn = this.turns.get(user) ?? this.begin(user, new Set());
    const ms = PIECE_MS + bytes / BYTES_PER_MS;
    turn.spentMs += ms;
    this.time.charge(user, ms);
    if (turn.held.has(source) || (turn.spentMs <= TURN_MS && this.time.restMs(user) === 0)) return;
    turn.held.add(source);
    source.holdForTurn(true);
  }

  private begin(user: string, held: Set<OutputSource>): Turn {
    const turn = { spentMs: 0, held };
    this.turns.set(user, turn);
    setImmediate(() => {
      const restMs = held.size > 0 ? this.time.restMs(user) : 0;
      if (restMs > 0) setTimeout(() => this.resume(user, held), restMs);
      else this.resume(user, held);
    });
    return turn;
  }

  private resume(user: string, held: Set<OutputSource>): void {
    const resumed = [...held].slice(0, RESUMED_PER_TURN);
    for (const source of resumed) held.delete(source);
    if (held.size > 0) this.begin(user, held);
    else this.turns.delete(user);
    for (const source of resumed) source.holdForTurn(false);
  }
}

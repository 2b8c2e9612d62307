import type { TimeShares } from "../control/time-shares.ts";

/** About what a piece of output costs: reading it, and writing it to the disk or to the agent. */
const PIECE_MS = 0.04;
const BYTES_PER_MS = 256 * 1024;

/** How much of one user's output is read before the launcher does its other work. */
const TURN_MS = 2;

/** Each source that is resumed may fill a turn by itself. */
const RESUMED_PER_TURN = 4;

export interface OutputSource {
  /** While it is paused, its output stays with the kernel. */
  pauseForTurn(paused: boolean): void;
}

interface Turn {
  spentMs: number;
  paused: Set<OutputSource>;
}

/** Keeps a steady flow of output from holding up the launcher. Each user's sources are resumed in rotation. */
export class OutputTurns {
  private readonly turns = new Map<string, Turn>();

  constructor(private readonly time: TimeShares) {}

  noteOutput(user: string, source: OutputSource, bytes: number): void {
    const turn = this.turns.get(user) ?? this.begin(user, new Set());
    const ms = PIECE_MS + bytes / BYTES_PER_MS;
    turn.spentMs += ms;
    this.time.charge(user, ms);
    if (turn.paused.has(source) || (turn.spentMs <= TURN_MS && this.time.restMs(user) === 0)) return;
    turn.paused.add(source);
    source.pauseForTurn(true);
  }

  private begin(user: string, paused: Set<OutputSource>): Turn {
    const turn = { spentMs: 0, paused };
    this.turns.set(user, turn);
    setImmediate(() => {
      const restMs = paused.size > 0 ? this.time.restMs(user) : 0;
      if (restMs > 0) setTimeout(() => this.resume(user, paused), restMs);
      else this.resume(user, paused);
    });
    return turn;
  }

  private resume(user: string, paused: Set<OutputSource>): void {
    const resumed = [...paused].slice(0, RESUMED_PER_TURN);
    for (const source of resumed) paused.delete(source);
    if (paused.size > 0) this.begin(user, paused);
    else this.turns.delete(user);
    for (const source of resumed) source.pauseForTurn(false);
  }
}

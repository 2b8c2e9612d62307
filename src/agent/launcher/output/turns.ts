/** How much of one user's output is read before the launcher sees to everything else. */
const TURN_BYTES = 512 * 1024;

/** What even the shortest piece costs. */
const PIECE_BYTES = 16 * 1024;

/** Each that goes on may fill a turn by itself. */
const RESUMED_PER_TURN = 4;

export interface Printer {
  /** While it is held, its output stays with the kernel. */
  holdForTurn(held: boolean): void;
}

/** Keeps tasks that print without pause from holding up the launcher. Each user's tasks go on in rotation. */
export class OutputTurns {
  private readonly users = new Map<string, { bytes: number; held: Set<Printer> }>();

  printed(user: string, printer: Printer, bytes: number): void {
    if (this.users.size === 0) setImmediate(() => this.nextTurn());
    const own = this.users.get(user) ?? { bytes: 0, held: new Set() };
    this.users.set(user, own);
    own.bytes += PIECE_BYTES + bytes;
    if (own.bytes <= TURN_BYTES || own.held.has(printer)) return;
    own.held.add(printer);
    printer.holdForTurn(true);
  }

  private nextTurn(): void {
    const resumed: Printer[] = [];
    for (const [user, own] of this.users) {
      let left = RESUMED_PER_TURN;
      for (const printer of own.held) {
        if (left-- === 0) break;
        own.held.delete(printer);
        resumed.push(printer);
      }
      own.bytes = 0;
      if (own.held.size === 0) this.users.delete(user);
    }
    if (this.users.size > 0) setImmediate(() => this.nextTurn());
    for (const printer of resumed) printer.holdForTurn(false);
  }
}

import type { AttemptId } from "../../../model/base/ids.ts";
import { roughLength } from "../../../model/base/rough-length.ts";
import type { JournalledStart, JournalRecord, LocalExit } from "../../ipc/messages.ts";
import type { Journal } from "./host.ts";

/** The journal is rewritten once it has grown by this much, and by as much as it had when it was last written. */
const COMPACT_AFTER_BYTES = 1024 * 1024;

/** Every attempt that the server has not yet told the node to forget. Memory is the truth; the journal follows it. */
export class AttemptLog {
  incarnation: string | null = null;
  readonly started = new Map<AttemptId, JournalledStart>();
  readonly exited = new Map<AttemptId, LocalExit>();

  private appendedBytes = 0;
  private compactedBytes = 0;
  private behind = false;

  constructor(private readonly journal: Journal) {
    for (const record of journal.read()) this.apply(record);
    this.compact();
  }

  knows(attempt: AttemptId): boolean {
    return this.started.has(attempt) || this.exited.has(attempt);
  }

  /**
   * A full disk does not stop work. A start is void for any other launcher, so an attempt that the journal missed is
   * at worst reported lost, and never started again.
   */
  record(record: JournalRecord): void {
    this.apply(record);
    this.appendedBytes += roughLength(record);
    if (this.behind || this.isDueForCompaction()) {
      if (this.compact() || this.behind) return;
    }
    this.behind = !this.journal.append(record);
  }

  /** Whether the next launcher would find all that this one knows, after one more try if it would not. */
  save(): boolean {
    return !this.behind || this.compact();
  }

  /** When nothing is left, rewriting is cheap, and what large exits took is given back. */
  private isDueForCompaction(): boolean {
    const isEmpty = this.started.size + this.exited.size === 0;
    return this.appendedBytes + (isEmpty ? this.compactedBytes : -this.compactedBytes) > COMPACT_AFTER_BYTES;
  }

  private compact(): boolean {
    const records: JournalRecord[] = [];
    if (this.incarnation !== null) records.push({ type: "incarnation", incarnation: this.incarnation });
    for (const start of this.started.values()) records.push({ type: "start", ...start });
    for (const exit of this.exited.values()) records.push({ type: "exit", exit });
    this.appendedBytes = 0;
    this.compactedBytes = roughLength(records);
    const written = this.journal.rewrite(records);
    if (written) this.behind = false;
    return written;
  }

  private apply(record: JournalRecord): void {
    switch (record.type) {
      case "incarnation":
        this.incarnation = record.incarnation;
        this.exited.clear();
        break;
      case "start": {
        const { type: _type, ...start } = record;
        this.started.set(start.attempt, start);
        break;
      }
      case "exit":
        this.started.delete(record.exit.attempt);
        this.exited.set(record.exit.attempt, record.exit);
        break;
      case "forget":
        for (const attempt of record.attempts) this.exited.delete(attempt);
    }
  }
}

import type { AttemptId } from "../../model/ids.ts";
import type { Journal } from "./host.ts";
import type { JournalledStart, JournalRecord, LocalExit } from "./messages.ts";

/** The journal is rewritten once it holds this much that no longer matters, counted in records. */
const COMPACT_AFTER_RECORDS = 10_000;

/** Inline output counts as one record for each so many bytes. */
const RECORD_BYTES = 256;

/** Every attempt that the server has not yet told the node to forget. Memory is the truth; the journal follows it. */
export class AttemptLog {
  incarnation: string | null = null;
  readonly started = new Map<AttemptId, JournalledStart>();
  readonly exited = new Map<AttemptId, LocalExit>();

  private readonly journal: Journal;
  private appended = 0;
  private behind = false;

  constructor(journal: Journal) {
    this.journal = journal;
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
    this.appended += weight(record);
    if (this.behind || this.appended > COMPACT_AFTER_RECORDS + this.started.size + this.exited.size) {
      if (this.compact() || this.behind) return;
    }
    this.behind = !this.journal.append(record);
  }

  /** Whether the next launcher would find all that this one knows, after one more try if it would not. */
  save(): boolean {
    return !this.behind || this.compact();
  }

  private compact(): boolean {
    const records: JournalRecord[] = [];
    if (this.incarnation !== null) records.push({ type: "incarnation", incarnation: this.incarnation });
    for (const start of this.started.values()) records.push({ type: "start", ...start });
    for (const exit of this.exited.values()) records.push({ type: "exit", exit });
    this.appended = 0;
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

function weight(record: JournalRecord): number {
  if (record.type !== "exit") return 1;
  const { stdout, stderr } = record.exit;
  const inlineBytes =
    (stdout && "inline" in stdout ? stdout.bytes : 0) + (stderr && "inline" in stderr ? stderr.bytes : 0);
  return 1 + inlineBytes / RECORD_BYTES;
}

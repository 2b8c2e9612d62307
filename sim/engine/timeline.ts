import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import type { ClusterEvent } from "../../src/model/records/events.ts";
import type { Commit } from "../../src/store/store.ts";

const LINES = { related: 25, last: 8 };
const LONGEST_LINE = 200;

/** Text is made only when the trace is read, which for most runs is never. */
export type Entry = string | (() => string) | Commit;

function describeEvent(event: ClusterEvent): string {
  const { type, seq: _seq, atMs: _atMs, epoch: _epoch, ...fields } = event;
  const words = Object.entries(fields).map(([name, value]) =>
    typeof value === "object" ? `${name} ${JSON.stringify(value)}` : `${name} ${value}`,
  );
  return `${type}: ${words.join(", ")}`;
}

function describeAttempt({ id, job, index, node, state, reason, stopCause, stopBy, replica }: AttemptRecord): string {
  const health = replica && `version ${replica.version}, ${replica.health}${replica.retireByMs ? ", retired" : ""}`;
  const why = reason ?? stopCause ?? health;
  const deadline = stopBy ? `, to be gone by ${new Date(stopBy.killAtMs).toISOString().slice(11, 23)}` : "";
  return `attempt ${id} (job ${job}, task ${index}) on ${node} is ${state}${why ? ` (${why})` : ""}${deadline}`;
}

function describe(what: Entry): string[] {
  if (typeof what === "string") return [what];
  if (typeof what === "function") return [what()];
  return [...what.events.map(describeEvent), ...what.attempts.map(describeAttempt)];
}

/** All that happened in a run, in order. */
export class Timeline {
  private readonly entries: { atMs: number; who: string; what: Entry }[] = [];

  /** Keeping every commit alive has a price, so a seed is run without at first, and again if it fails. */
  kept = true;

  add(atMs: number, who: string, what: Entry): void {
    if (this.kept) this.entries.push({ atMs, who, what });
  }

  lines(): string[] {
    return this.entries.flatMap(({ atMs, who, what }) =>
      describe(what).map((text) => `${(atMs / 1000).toFixed(3).padStart(8)}  ${who.padEnd(6)} ${text}`),
    );
  }

  /** Every line, and every field of every record that was committed. */
  verbatim(): string {
    return JSON.stringify(this.entries, (_, value) => (typeof value === "function" ? value() : value));
  }

  /** The faults, the lines about the jobs, attempts, pods, reservations and instances that a message names, and the last few. */
  excerpt(message: string): string[] {
    const subjects = message.match(/\b(?:job|attempt) \d+|\bpod u\d+|\br\d+\b|\bcloud-\d+-\d+/g) ?? [];
    const isRelated = new RegExp([...subjects.map((subject) => `\\b${subject}\\b`), " fault "].join("|"));
    const lines = this.lines();
    const last = lines.splice(-LINES.last);
    const related = lines.filter((line) => isRelated.test(line)).slice(-LINES.related);
    return [...related, "       …", ...last].map((line) => line.slice(0, LONGEST_LINE));
  }
}

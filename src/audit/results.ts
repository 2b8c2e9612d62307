import type { AttemptRecord, Release } from "../model/records/attempt.ts";
import type { Findings } from "./findings.ts";

type Released = AttemptRecord & { released: Release };

/** The attempts that gave back their capacity before they ended, until the history comes to that moment. */
export class Releases {
  /** The latest first. */
  private readonly ahead: Released[] = [];

  expect(attempt: AttemptRecord): void {
    const { released } = attempt;
    if (!released) return;
    const later = this.ahead.findLastIndex((other) => other.released.afterSeq > released.afterSeq);
    this.ahead.splice(later + 1, 0, attempt as Released);
  }

  *before(seq: number): Generator<Released> {
    while ((this.ahead.at(-1)?.released.afterSeq ?? seq) < seq) yield this.ahead.pop() as Released;
  }
}

/** An attempt succeeds only with all its results stored, apart from gaps in its output that it records (P10). */
export function checkResults(findings: Findings, attempt: AttemptRecord): void {
  const lacking = attempt.missing?.find(({ state }) => state !== "dropped");
  if (!lacking || attempt.state !== "succeeded" || attempt.replica) return;
  const message = `attempt ${attempt.id} succeeded, although a part of its results (${lacking.part}) is ${lacking.state}`;
  findings.add("P10", message, { attempts: [attempt] });
}

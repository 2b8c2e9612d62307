import type { AttemptId } from "../../model/base/ids.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { OutputStream } from "../../model/wire/protocol.ts";

const CURSOR = /^\d{1,15}(_\d{1,15}\.\d{1,15}\.\d{1,15})*$/;

/**
 * How far a follower has got: it has all of each attempt that ended up to `afterSeq`, and the first bytes of some
 * others. As text that is `SEQ_ATTEMPT.STDOUT.STDERR_…`. It means the same on every server.
 */
export class Cursor {
  afterSeq: number;
  private readonly partial = new Map<AttemptId, Record<OutputStream, number>>();

  constructor(text = "0") {
    if (!CURSOR.test(text)) throw new InputError("cursor: not one that a frame carried");
    const [seq, ...attempts] = text.split("_");
    this.afterSeq = Number(seq);
    for (const attempt of attempts) {
      const [id, stdout, stderr] = attempt.split(".").map(Number) as [AttemptId, number, number];
      this.partial.set(id, { stdout, stderr });
    }
  }

  offset(attempt: AttemptId, stream: OutputStream): number {
    return this.partial.get(attempt)?.[stream] ?? 0;
  }

  advance(attempt: AttemptId, stream: OutputStream, bytes: number): void {
    const offsets = this.partial.get(attempt) ?? { stdout: 0, stderr: 0 };
    offsets[stream] += bytes;
    this.partial.set(attempt, offsets);
  }

  complete(attempt: AttemptId, endedSeq: number): void {
    this.partial.delete(attempt);
    this.afterSeq = endedSeq;
  }

  toString(): string {
    const attempts = [...this.partial].map(([id, { stdout, stderr }]) => `_${id}.${stdout}.${stderr}`);
    return `${this.afterSeq}${attempts.join("")}`;
  }
}

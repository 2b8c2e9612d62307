import { join } from "node:path";
import type { AttemptId } from "../../../model/base/ids.ts";
import { INLINE_OUTPUT_BYTES } from "../../../model/base/limits.ts";
import { type Gap, gapsOf } from "../../../model/base/results.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import type { CapturedStreams, Piece } from "../../ipc/messages.ts";
import { Capture, STREAMS } from "./capture.ts";
import type { Disk } from "./disk.ts";
import { ContactClock, Pace } from "./pace.ts";
import type { Segment, SpoolHost } from "./spool.ts";

/** Puts a sealed stream's gaps back between its files. */
function segmentsOf(pieces: Piece[], gaps: Gap[]): Segment[] {
  const segments: Segment[] = [];
  const files = [...pieces];
  for (let at = 0; ; ) {
    const gap = gaps.find((each) => each.at === at);
    const next = gap ? { bytes: gap.bytes, cause: gap.cause } : files.shift();
    if (!next) return segments;
    segments.push({ ...next, at });
    at += next.bytes;
  }
}

/** The output of every attempt that the node still knows, in one directory. */
export class Captures {
  readonly contact: ContactClock;
  private readonly byAttempt = new Map<AttemptId, Capture>();

  constructor(
    private readonly host: SpoolHost,
    private readonly directory: string,
    private readonly limitBytes: number,
    private readonly diskOf: (user: string) => Disk = () => host.disk,
  ) {
    this.contact = new ContactClock(host.clock);
  }

  open(attempt: AttemptId, user = ""): Capture {
    const host = { ...this.host, disk: this.diskOf(user) };
    const capture = new Capture(host, `${this.directory}/${attempt}.`, this.limitBytes, new Pace(this.contact), user);
    this.byAttempt.set(attempt, capture);
    return capture;
  }

  find(attempt: AttemptId): Capture | undefined {
    return this.byAttempt.get(attempt);
  }

  discard(attempt: AttemptId): void {
    for (const file of this.byAttempt.get(attempt)?.files() ?? []) this.host.disk.remove(file);
    this.byAttempt.delete(attempt);
  }

  /** Puts together what had reached the disk when a launcher died. */
  salvage(attempt: AttemptId): CapturedStreams {
    const capture = this.open(attempt);
    for (const stream of STREAMS) {
      const segments = this.segmentsOnDisk(attempt, stream);
      const only = segments.length === 1 ? segments[0] : undefined;
      if (only && "file" in only && only.bytes <= INLINE_OUTPUT_BYTES)
        capture[stream].append(this.host.disk.read(only.file, 0, only.bytes));
      else capture[stream].adopt(segments);
    }
    return capture.seal();
  }

  /** Makes the output of these ended attempts readable again, and deletes all other files. */
  retain(exits: ({ attempt: AttemptId } & CapturedStreams)[]): void {
    for (const exit of exits) {
      const capture = this.open(exit.attempt);
      capture.ended = true;
      for (const stream of STREAMS) {
        const output = exit[stream];
        if (output && "inline" in output) capture[stream].append(Buffer.from(output.inline, "base64"));
        else capture[stream].adopt(segmentsOf(output?.pieces ?? [], gapsOf(exit.missing, stream)));
      }
    }
    const wanted = new Set([...this.byAttempt.values()].flatMap((capture) => capture.files()));
    for (const name of this.host.disk.list(this.directory)) {
      if (!wanted.has(join(this.directory, name))) this.host.disk.remove(join(this.directory, name));
    }
  }

  private segmentsOnDisk(attempt: AttemptId, stream: OutputStream): Segment[] {
    const prefix = `${attempt}.${stream}.`;
    const starts = this.host.disk
      .list(this.directory)
      .filter((name) => name.startsWith(prefix))
      .map((name) => Number(name.slice(prefix.length)))
      .sort((a, b) => a - b);
    const segments: Segment[] = [];
    let position = 0;
    for (const at of starts) {
      const file = join(this.directory, `${prefix}${at}`);
      const bytes = this.host.disk.size(file);
      if (at > position) segments.push({ at: position, bytes: at - position, cause: "the node did not keep it" });
      if (bytes > 0) segments.push({ at, bytes, file });
      position = at + bytes;
    }
    return segments;
  }
}

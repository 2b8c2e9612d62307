import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { AttemptId } from "../../../model/ids.ts";
import { INLINE_OUTPUT_BYTES } from "../../../model/limits.ts";
import type { OutputStream } from "../../../model/protocol.ts";
import { makeDirectorySync } from "../../../platform/directories.ts";
import type { Outputs } from "../messages.ts";
import { Capture } from "./capture.ts";
import { type Part, removeFile } from "./spool.ts";

const STREAMS = ["stdout", "stderr"] as const;

/** The output of every attempt that the node still knows, in one directory. */
export class Captures {
  private readonly directory: string;
  private readonly limitBytes: number;
  private readonly byAttempt = new Map<AttemptId, Capture>();

  constructor(directory: string, limitBytes: number) {
    this.directory = directory;
    this.limitBytes = limitBytes;
    makeDirectorySync(directory, 0o700);
  }

  open(attempt: AttemptId): Capture {
    const capture = new Capture(`${this.directory}/${attempt}.`, this.limitBytes);
    this.byAttempt.set(attempt, capture);
    return capture;
  }

  find(attempt: AttemptId): Capture | undefined {
    return this.byAttempt.get(attempt);
  }

  discard(attempt: AttemptId): void {
    for (const file of this.byAttempt.get(attempt)?.files() ?? []) removeFile(file);
    this.byAttempt.delete(attempt);
  }

  /** Puts together what had reached the disk when a launcher died. */
  salvage(attempt: AttemptId): Outputs {
    const capture = this.open(attempt);
    for (const stream of STREAMS) {
      const parts = this.partsOnDisk(attempt, stream);
      const only = parts.length === 1 ? parts[0] : undefined;
      if (only && "file" in only && only.span <= INLINE_OUTPUT_BYTES) capture[stream].append(readFileSync(only.file));
      else capture[stream].adopt(parts);
    }
    return capture.seal();
  }

  /** Makes the output of these ended attempts readable again, and deletes all other files. */
  retain(exits: ({ attempt: AttemptId } & Outputs)[]): void {
    for (const exit of exits) {
      const capture = this.open(exit.attempt);
      for (const stream of STREAMS) {
        const output = exit[stream];
        if (!output) continue;
        if ("inline" in output) capture[stream].append(Buffer.from(output.inline, "base64"));
        else {
          capture[stream].adopt(
            output.pieces.map((piece) =>
              "file" in piece
                ? { span: piece.bytes, file: piece.file }
                : { span: Buffer.byteLength(piece.note), note: piece.note },
            ),
          );
        }
      }
      capture.ended = true;
    }
    const wanted = new Set([...this.byAttempt.values()].flatMap((capture) => capture.files()));
    for (const name of readdirSync(this.directory)) {
      if (!wanted.has(join(this.directory, name))) removeFile(join(this.directory, name));
    }
  }

  private partsOnDisk(attempt: AttemptId, stream: OutputStream): Part[] {
    const prefix = `${attempt}.${stream}.`;
    const starts = readdirSync(this.directory)
      .filter((name) => name.startsWith(prefix))
      .map((name) => Number(name.slice(prefix.length)))
      .sort((a, b) => a - b);
    const parts: Part[] = [];
    let position = 0;
    for (const start of starts) {
      const file = join(this.directory, `${prefix}${start}`);
      const span = statSync(file).size;
      if (start > position) parts.push({ span: start - position, dropped: "the node did not keep them" });
      parts.push({ span, file });
      position = start + span;
    }
    return parts;
  }
}

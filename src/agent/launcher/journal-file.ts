import { closeSync, openSync, renameSync, rmSync, writeFileSync, writeSync } from "node:fs";
import type { Log } from "../../model/base/host.ts";
import { describeError } from "../../platform/errors.ts";
import { readIfThere } from "../../platform/os/files.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { JournalRecord } from "../ipc/messages.ts";
import type { Journal } from "./control/host.ts";

/** One JSON record to a line. */
export class JournalFile implements Journal {
  /** Open only while the file is known to end with a whole line. */
  private fd: number | undefined;
  private failing = false;

  constructor(
    private readonly path: string,
    private readonly log: Log,
  ) {}

  read(): JournalRecord[] {
    return (readIfThere(this.path) ?? "").split("\n").flatMap((line): JournalRecord[] => {
      const record = parseMessage<JournalRecord>(line);
      if (line && !record) this.log.warn({ path: this.path }, "skipped a journal line that was cut short");
      return record ? [record] : [];
    });
  }

  append(record: JournalRecord): boolean {
    if (this.fd === undefined) return false;
    const line = `${JSON.stringify(record)}\n`;
    try {
      if (writeSync(this.fd, line) < Buffer.byteLength(line)) throw new Error("only part of a line was written");
      return true;
    } catch (error) {
      this.replaceFile(undefined);
      return this.failed(error);
    }
  }

  rewrite(records: JournalRecord[]): boolean {
    const draft = `${this.path}.new`;
    let fd: number | undefined;
    try {
      fd = openSync(draft, "w", 0o600);
      for (const record of records) writeFileSync(fd, `${JSON.stringify(record)}\n`);
      renameSync(draft, this.path);
    } catch (error) {
      if (fd !== undefined) {
        closeSync(fd);
        rmSync(draft, { force: true });
      }
      return this.failed(error);
    }
    this.replaceFile(fd);
    this.failing = false;
    return true;
  }

  private replaceFile(fd: number | undefined): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = fd;
  }

  private failed(error: unknown): false {
    if (!this.failing) this.log.error({ path: this.path, reason: describeError(error) }, "cannot write the journal");
    this.failing = true;
    return false;
  }
}

import type { Cancel } from "../model/host.ts";
import type { ExitReport } from "../model/protocol.ts";
import type { AgentHost, UploadResult } from "./host.ts";
import type { LocalExit, LongOutput } from "./launcher/messages.ts";

const CONCURRENT_UPLOADS = 4;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 5_000;

/** Whether an exit's output is all inline or in the blob store. A harvest may be large, so it travels by itself. */
export function isReportable(exit: LocalExit | ExitReport): exit is ExitReport {
  return !exit.harvest && !(exit.stdout && "pieces" in exit.stdout) && !(exit.stderr && "pieces" in exit.stderr);
}

/** Turns exits with long output or files into reports, through one server. The launcher keeps them until they are stored. */
export class Uploads {
  private readonly host: AgentHost;
  private readonly url: string;
  private readonly report: (exit: ExitReport) => void;
  private readonly waiting: LocalExit[] = [];
  private readonly active = new Map<LocalExit, Cancel>();

  constructor(host: AgentHost, url: string, report: (exit: ExitReport) => void) {
    this.host = host;
    this.url = url;
    this.report = report;
  }

  add(exit: LocalExit): void {
    if (this.active.size < CONCURRENT_UPLOADS) {
      const { packed: _packed, ...report } = exit;
      this.advance(exit, { ...report, stdout: null, stderr: null }, "stdout");
    } else this.waiting.push(exit);
  }

  close(): void {
    for (const cancel of this.active.values()) cancel();
    this.active.clear();
    this.waiting.length = 0;
  }

  /** Fills in `report`, one stream after the other. */
  private advance(exit: LocalExit, report: ExitReport, stream: "stdout" | "stderr"): void {
    const next = (): void =>
      stream === "stdout" ? this.advance(exit, report, "stderr") : this.sendFiles(exit, report);
    const output = exit[stream];
    if (!output || "inline" in output) {
      report[stream] = output;
      next();
      return;
    }
    this.upload(exit, output, FIRST_RETRY_MS, (result) => {
      if (result.outcome === "stored") report[stream] = { bytes: output.bytes, blob: result.blob };
      else report.message ??= `its ${stream} was lost on the node: ${result.message}`;
      next();
    });
  }

  /** A program that succeeded and whose files are lost must not pass for a success. */
  private sendFiles(exit: LocalExit, report: ExitReport, files = Object.entries(exit.packed ?? {})): void {
    const [first, ...rest] = files;
    if (!first) {
      this.finish(exit, report);
      return;
    }
    const [name, bundle] = first;
    this.upload(exit, bundle, FIRST_RETRY_MS, (result) => {
      if (result.outcome === "stored") {
        const stored = { ...report.harvest?.files, [name]: { blob: result.blob, bytes: bundle.bytes } };
        report.harvest = { ...report.harvest, files: stored };
      } else {
        report.message ??= `${JSON.stringify(name)} was lost on the node: ${result.message}`;
        report.exitCode ||= 1;
      }
      this.sendFiles(exit, report, rest);
    });
  }

  private upload(exit: LocalExit, output: LongOutput, retryMs: number, done: (result: UploadResult) => void): void {
    const cancel = this.host.upload(this.url, output, (result) => {
      if (result.outcome !== "failed") {
        done(result);
        return;
      }
      this.host.log.warn({ attempt: exit.attempt, reason: result.message }, "cannot upload output yet");
      const retry = (): void => this.upload(exit, output, Math.min(retryMs * 2, LONGEST_RETRY_MS), done);
      this.active.set(exit, this.host.clock.after(retryMs, retry));
    });
    this.active.set(exit, cancel);
  }

  private finish(exit: LocalExit, report: ExitReport): void {
    this.active.delete(exit);
    this.report(report);
    const next = this.waiting.shift();
    if (next) this.add(next);
  }
}

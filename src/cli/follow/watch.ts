import type { Berth } from "../../client/berth.ts";
import type { FollowOptions, JobEnd } from "../../client/follow.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { JobView, WhyView } from "../../model/wire/views.ts";
import { localTime } from "../../wording/values.ts";
import { inform, isTerminal } from "../terminal/output.ts";
import type { TransferProgress } from "../transfers/progress.ts";
import type { OutputPrinter } from "./printer.ts";
import type { ProgressBar } from "./progress.ts";

type WatchOptions = Pick<FollowOptions, "signal"> & { printer?: OutputPrinter; onJob?: (job: JobView) => void };

const FIRST_ASK_MS = 1_000;
const LONGEST_ASK_MS = 30_000;
const NOT_WAITING: WhyView["code"][] = ["running", "uploading", "ended", "next"];

export function reportOutage(error: Error): void {
  inform(`${error.message}; waiting for the cluster to come back`);
}

/** Stays with a job until it ends, showing its progress, why it waits, and its output if there is a printer. */
export async function watchJob(berth: Berth, id: number, { printer, signal, onJob }: WatchOptions): Promise<JobEnd> {
  const explainer = new WaitExplainer(berth, id);
  const uploads = new UploadWatcher(berth, id);
  let bar: ProgressBar | undefined;
  try {
    const output = printer !== undefined;
    const options = { output, pace: output, patient: true, onOutage: reportOutage, signal };
    for await (const frame of berth.follow(id, options)) {
      await printer?.take(frame);
      if (frame.type === "end") return frame;
      if (frame.type !== "job") continue;
      explainer.update(frame.job);
      uploads.update(frame.job, bar === undefined);
      onJob?.(frame.job);
      if (!bar && wantsBar(frame.job)) bar = new (await import("./progress.ts")).ProgressBar(frame.job);
      bar?.update(frame.job);
    }
    throw new Error(`the news of job ${id} stopped before its end`);
  } finally {
    explainer.stop();
    uploads.stop();
    bar?.stop();
  }
}

function wantsBar(job: JobView): boolean {
  const isArray = job.taskCount > 1 && job.nodes === null && job.kind === "batch";
  return isArray && !hasEnded(job.state) && isTerminal(process.stderr);
}

/** While nothing of a job runs, asks why, less and less often, and tells of each new kind of reason. */
class WaitExplainer {
  private timer: NodeJS.Timeout | undefined;
  private told: WhyView["code"] | undefined;

  constructor(
    private readonly berth: Berth,
    private readonly id: number,
  ) {}

  update(job: JobView): void {
    if (hasEnded(job.state) || job.counts.running > 0) this.stop();
    else if (!this.timer) this.askAfter(FIRST_ASK_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private askAfter(delayMs: number): void {
    const timer = setTimeout(async () => {
      // The stream that follows the job reports an outage.
      const why = await this.berth.why(this.id).catch(() => undefined);
      if (this.timer !== timer) return;
      if (why && why.code !== this.told && !NOT_WAITING.includes(why.code)) this.tell(why);
      this.askAfter(Math.min(delayMs * 2, LONGEST_ASK_MS));
    }, delayMs);
    this.timer = timer;
  }

  private tell(why: WhyView): void {
    this.told = why.code;
    const expected = why.expectedStart ? ` (expected start: ${localTime(why.expectedStart)})` : "";
    inform(`job ${this.id} is waiting: ${why.reason}${expected}`);
  }
}

const ASK_EVERY_MS = 1_000;

/** While a job's results are on their way from its nodes, shows how far they have come, or what is in their way. */
class UploadWatcher {
  private timer: NodeJS.Timeout | undefined;
  private progress: TransferProgress | undefined;
  private showsProgress = false;
  private toldOfProblem = false;

  constructor(
    private readonly berth: Berth,
    private readonly id: number,
  ) {}

  /** An array has a bar of its own. */
  update({ uploading }: JobView, showsProgress: boolean): void {
    this.showsProgress = showsProgress;
    if (uploading === 0) this.stop();
    else this.timer ??= setTimeout(() => this.ask(), ASK_EVERY_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.toldOfProblem = false;
    this.progress?.stop();
  }

  private async ask(): Promise<void> {
    const { timer } = this;
    const { TransferProgress } = await import("../transfers/progress.ts");
    // The stream that follows the job reports an outage.
    const why = await this.berth.why(this.id).catch(() => undefined);
    if (this.timer !== timer) return;
    timer?.refresh();
    if (why?.upload?.problem) {
      this.progress?.stop();
      if (!this.toldOfProblem) inform(`job ${this.id} is waiting: ${why.reason}`);
      this.toldOfProblem = true;
    } else if (why?.upload && this.showsProgress) {
      this.progress ??= new TransferProgress("storing its results");
      this.progress.update(why.upload.sentBytes, why.upload.bytes);
    }
  }
}

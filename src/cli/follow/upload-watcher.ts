import type { Berth } from "../../client/berth.ts";
import type { JobView } from "../../model/wire/views.ts";
import { inform } from "../terminal/output.ts";
import type { TransferProgress } from "../transfers/progress.ts";

const ASK_EVERY_MS = 1_000;

/** While a job's results are on their way from its nodes, shows how far they have come, or what is in their way. */
export class UploadWatcher {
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

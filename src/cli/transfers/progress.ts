import cliProgress from "cli-progress";
import { formatSize } from "../../model/base/quantities.ts";
import { shorten } from "../../wording/values.ts";
import { inform, isTerminal, safe } from "../terminal/output.ts";

/** Anything smaller is over before a bar, or a line in a log, could be read. */
const WORTH_A_BAR_BYTES = 1024 ** 2;
const WORTH_A_LINE_BYTES = 1024 ** 3;
const LINE_EVERY_MS = 30_000;

export const BAR_STYLE = {
  barCompleteChar: "█",
  barIncompleteChar: "░",
  barsize: 20,
  clearOnComplete: true,
  linewrap: true,
};

/** One transfer's progress: a bar on a terminal, and elsewhere a line now and then. */
export class TransferProgress {
  private bar: cliProgress.SingleBar | undefined;
  private toldAtMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly title: string) {}

  update(bytes: number, total: number): void {
    if (isTerminal(process.stderr)) {
      if (total >= WORTH_A_BAR_BYTES) this.draw(bytes, total);
    } else if (total >= WORTH_A_LINE_BYTES && performance.now() - this.toldAtMs >= LINE_EVERY_MS) {
      this.toldAtMs = performance.now();
      inform(`${this.title}: ${formatSize(bytes)} of ${formatSize(total)}`);
    }
  }

  stop(): void {
    this.bar?.stop();
    this.bar = undefined;
  }

  private draw(bytes: number, total: number): void {
    if (this.bar) {
      this.bar.setTotal(total);
      this.bar.update(bytes);
      return;
    }
    this.bar = new cliProgress.SingleBar({
      format: (options, params) =>
        `${cliProgress.Format.BarFormat(params.progress, options)}  ${formatSize(params.value)}/${formatSize(params.total)}  ${safe(shorten(this.title, 40) ?? "")}`,
      ...BAR_STYLE,
    });
    this.bar.start(total, bytes);
  }
}

export async function withProgress<T>(
  title: string,
  transfer: (onProgress: (bytes: number, total: number) => void) => Promise<T>,
): Promise<T> {
  const progress = new TransferProgress(title);
  return transfer((bytes, total) => progress.update(bytes, total)).finally(() => progress.stop());
}

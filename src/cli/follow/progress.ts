import cliProgress, { type Options, type Params } from "cli-progress";
import type { JobView } from "../../model/wire/views.ts";
import { roughDuration } from "../../wording/values.ts";
import { hasOpenLine, shareTerminal } from "../terminal/output.ts";
import { BAR_STYLE } from "../transfers/progress.ts";

// Node finds only some of this CommonJS package's exports by name.
const { Format, MultiBar } = cliProgress;

/** The rate is that of the last half minute, or of the last few tasks if they take longer. */
const RATE_WINDOW_MS = 30_000;
const RATE_WINDOW_SAMPLES = 20;

/** Standard error, except that nothing is drawn over a task's unfinished line. */
const SCREEN = {
  isTTY: true,
  get columns(): number {
    return process.stderr.columns;
  },
  write: (text: string): boolean => hasOpenLine() || process.stderr.write(text),
} as NodeJS.WriteStream;

/** An array's progress, on the terminal's last line. */
export class ProgressBar {
  private readonly samples: { atMs: number; done: number }[] = [];
  // Of the library's two kinds, this one does not return to a saved position, which output would have scrolled away.
  private readonly bars = new MultiBar({
    format: (options, params) => this.format(options, params),
    stream: SCREEN,
    ...BAR_STYLE,
    forceRedraw: true,
  });
  private readonly bar;

  constructor(private job: JobView) {
    this.bar = this.bars.create(job.taskCount, 0);
    shareTerminal(() => process.stderr.write("\r\x1b[K"));
  }

  update(job: JobView): void {
    this.job = job;
    const done = job.taskCount - job.counts.pending - job.counts.running;
    this.bar.update(done);
    // Time spent in the queue says nothing about the rate.
    if (job.startedAt === null || done === this.samples.at(-1)?.done) return;
    const atMs = performance.now();
    // For a job that was met halfway, the first guess is its average so far.
    const agoMs = Date.now() - Date.parse(job.startedAt);
    if (this.samples.length === 0 && done > 0) this.samples.push({ atMs: atMs - Math.max(agoMs, 1), done: 0 });
    this.samples.push({ atMs, done });
    while (this.samples.length > RATE_WINDOW_SAMPLES && atMs - (this.samples[0]?.atMs ?? atMs) > RATE_WINDOW_MS) {
      this.samples.shift();
    }
  }

  stop(): void {
    shareTerminal(undefined);
    this.bars.stop();
  }

  private format(options: Options, { progress, value, total }: Params): string {
    const { running, failed } = this.job.counts;
    const parts = [Format.BarFormat(progress, options), `${value}/${total}`];
    const [first] = this.samples;
    if (first && value > first.done) {
      const perMs = (value - first.done) / (performance.now() - first.atMs);
      const leftMs = Math.ceil((total - value) / perMs / 1_000) * 1_000;
      parts.push(describeRate(perMs * 1_000), `${roughDuration(leftMs)} left`);
    }
    parts.push(running > 0 ? `${running} running` : this.job.state);
    if (failed > 0) parts.push(`${failed} failed`);
    return parts.join("  ");
  }
}

function describeRate(perSecond: number): string {
  const [rate, unit] =
    perSecond >= 1 ? [perSecond, "s"] : perSecond >= 1 / 60 ? [perSecond * 60, "min"] : [perSecond * 3_600, "h"];
  return `${rate.toFixed(rate < 10 ? 1 : 0)}/${unit}`;
}

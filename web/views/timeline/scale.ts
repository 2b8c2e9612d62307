import { localTime } from "../../../src/wording/values.ts";

const [SECOND, MINUTE, HOUR, DAY] = [1_000, 60_000, 3_600_000, 86_400_000];
const TICK_STEPS_MS = [
  ...[1, 5, 10, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[2 * MINUTE, 15 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 28 * DAY],
].sort((a, b) => a - b);

export const DEFAULT_SPAN_MS = 3 * HOUR;

/** How much of a view that follows the present lies in the past. */
export const PAST_SHARE = 0.35;

export function clampSpan(spanMs: number): number {
  return Math.round(Math.min(90 * DAY, Math.max(10 * SECOND, spanMs)));
}

/** Between instants and pixels. */
export class Scale {
  readonly toMs: number;

  constructor(
    readonly fromMs: number,
    readonly spanMs: number,
    readonly width: number,
    readonly nowMs: number,
  ) {
    this.toMs = fromMs + spanMs;
  }

  x(ms: number): number {
    return ((ms - this.fromMs) / this.spanMs) * this.width;
  }

  ms(x: number): number {
    return this.fromMs + (x / this.width) * this.spanMs;
  }

  /** To a round time on the local clock, a few pixels away at most. */
  snap(ms: number): number {
    return this.round(ms, this.stepOver(6), Math.round);
  }

  ticks(): { ms: number; label: string }[] {
    const stepMs = this.stepOver(76);
    const firstMs = this.round(this.fromMs, stepMs, Math.ceil);
    return Array.from({ length: Math.ceil((this.toMs - firstMs) / stepMs) }, (_, n) => {
      const ms = this.round(firstMs + n * stepMs, stepMs, Math.round);
      const time = localTime(new Date(ms).toISOString()) as string;
      if (time.endsWith("00:00:00"))
        return { ms, label: new Date(ms).toLocaleDateString("en", { month: "short", day: "numeric" }) };
      return { ms, label: time.slice(11, stepMs < MINUTE ? 19 : 16) };
    });
  }

  private stepOver(pixels: number): number {
    return TICK_STEPS_MS.find((stepMs) => (stepMs / this.spanMs) * this.width >= pixels) ?? 56 * DAY;
  }

  private round(ms: number, stepMs: number, direction: (value: number) => number): number {
    const offsetMs = new Date(ms).getTimezoneOffset() * MINUTE;
    return direction((ms - offsetMs) / stepMs) * stepMs + offsetMs;
  }
}

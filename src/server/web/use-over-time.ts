import type { LiveUse } from "../../core/explain/overview.ts";
import { GPUS, MEMORY, MILLI_CPUS } from "../../model/base/resources.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { UseOverTime, UsePeriod } from "../../model/wire/web-api.ts";
import { Mutex } from "../../store/mutex.ts";
import type { Charts, UsageSpan } from "../../store/store.ts";

const MINUTE_MS = 60_000;

const SCALES: Record<UsePeriod, { stepMs: number; steps: number }> = {
  hour: { stepMs: MINUTE_MS / 2, steps: 120 },
  day: { stepMs: 15 * MINUTE_MS, steps: 96 },
  week: { stepMs: 120 * MINUTE_MS, steps: 84 },
};

/** For each step of time, each resource times milliseconds. */
type Totals = Map<number, Record<string, number>>;

/** The running attempts, as if they ended now. */
function spansOf({ attempts, nowMs }: LiveUse, stepMs: number, sinceMs: number): UsageSpan[] {
  const groups = new Map<string, UsageSpan>();
  const lastStep = Math.floor(nowMs / stepMs);
  for (const { placedAtMs, resources } of attempts) {
    const placedMs = Math.max(placedAtMs, sinceMs);
    const firstStep = Math.floor(placedMs / stepMs);
    for (const resource of [MILLI_CPUS, MEMORY, GPUS]) {
      const amount = resources[resource];
      if (!amount) continue;
      const key = `${firstStep} ${resource}`;
      const group = groups.get(key) ?? { firstStep, lastStep, resource, amount: 0, beforePlacement: 0, beforeEnd: 0 };
      groups.set(key, group);
      group.amount += amount;
      group.beforePlacement += amount * (placedMs % stepMs);
      group.beforeEnd += amount * (nowMs % stepMs);
    }
  }
  return [...groups.values()];
}

/** One period's chart. It remembers what ended attempts came to, so that each of them is read once. */
export class UseChart {
  private readonly ended: Totals = new Map();
  private readonly mutex = new Mutex();
  private throughSeq = 0;

  constructor(
    private readonly store: Pick<Charts, "usageSpans">,
    private readonly period: UsePeriod,
  ) {}

  read(readLive: () => Promise<LiveUse>): Promise<UseOverTime> {
    return this.mutex.run(async () => this.update(await readLive()));
  }

  private async update(live: LiveUse): Promise<UseOverTime> {
    const { stepMs, steps } = SCALES[this.period];
    const fromStep = Math.floor(live.nowMs / stepMs) - steps + 1;
    const sinceMs = fromStep * stepMs;
    const spans = await this.store.usageSpans({ afterSeq: this.throughSeq, throughSeq: live.seq, sinceMs, stepMs });
    this.throughSeq = live.seq;
    for (const step of this.ended.keys()) if (step < fromStep) this.ended.delete(step);
    this.add(this.ended, spans, fromStep);
    const totals = structuredClone(this.ended);
    this.add(totals, spansOf(live, stepMs, sinceMs), fromStep);
    return Array.from({ length: steps }, (_, n) => {
      const atMs = sinceMs + n * stepMs;
      const lengthMs = Math.max(1, Math.min(stepMs, live.nowMs - atMs));
      const mean = (resource: string): number => Math.max(0, totals.get(fromStep + n)?.[resource] ?? 0) / lengthMs;
      return { at: isoTime(atMs), cpus: mean(MILLI_CPUS) / 1000, memory: mean(MEMORY), gpus: mean(GPUS) };
    });
  }

  private add(totals: Totals, spans: UsageSpan[], fromStep: number): void {
    const { stepMs } = SCALES[this.period];
    for (const { firstStep, lastStep, resource, amount, beforePlacement, beforeEnd } of spans) {
      for (let step = Math.max(firstStep, fromStep); amount > 0 && step <= lastStep; step++) {
        const total = totals.get(step) ?? {};
        const held = (step === lastStep ? beforeEnd : amount * stepMs) - (step === firstStep ? beforePlacement : 0);
        total[resource] = (total[resource] ?? 0) + held;
        totals.set(step, total);
      }
    }
  }
}

/** Something that runs steps: it may be held up for a while, or die with steps still to come. */
export interface Runner {
  readonly alive: boolean;
  readonly resumesAtMs: number;
  /** Its steps leave promises behind, which must be settled before the next step. */
  readonly awaits: boolean;
}

export interface Step {
  atMs: number;
  readonly turn: number;
  readonly runner: Runner | null;
  /** Null once cancelled. */
  action: (() => void) | null;
}

function precedes(a: Step, b: Step): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.turn < b.turn);
}

/** True time, in whole milliseconds since the run began, and every step that is still to come. */
export class Agenda {
  nowMs = 0;
  private turns = 0;
  /** A binary heap, written out because a run spends more time here than anywhere else outside the product. */
  private readonly steps: Step[] = [];

  after(delayMs: number, runner: Runner | null, action: () => void): Step {
    const step = { atMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), turn: ++this.turns, runner, action };
    this.push(step);
    return step;
  }

  /** Moves time on to the next step that can run by `untilMs`, or else to `untilMs`. */
  next(untilMs: number): Step | undefined {
    for (let step = this.steps[0]; step && step.atMs <= untilMs; step = this.steps[0]) {
      this.pop();
      const { runner, action } = step;
      if (!action || (runner && !runner.alive)) continue;
      if (runner && runner.resumesAtMs > step.atMs) {
        // It keeps its turn, so that messages which wait for a paused process stay in order.
        step.atMs = runner.resumesAtMs;
        this.push(step);
        continue;
      }
      this.nowMs = step.atMs;
      return step;
    }
    this.nowMs = untilMs;
    return undefined;
  }

  private push(step: Step): void {
    const { steps } = this;
    let at = steps.length;
    for (let parent = (at - 1) >> 1; at > 0 && precedes(step, steps[parent] as Step); parent = (at - 1) >> 1) {
      steps[at] = steps[parent] as Step;
      at = parent;
    }
    steps[at] = step;
  }

  private pop(): void {
    const { steps } = this;
    const last = steps.pop() as Step;
    if (steps.length === 0) return;
    let at = 0;
    for (let child = 1; child < steps.length; at = child, child = 2 * at + 1) {
      if (child + 1 < steps.length && precedes(steps[child + 1] as Step, steps[child] as Step)) child++;
      if (!precedes(steps[child] as Step, last)) break;
      steps[at] = steps[child] as Step;
    }
    steps[at] = last;
  }
}

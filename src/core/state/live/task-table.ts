import { burn, PRICES } from "../../../model/base/fuel.ts";
import type { JobId } from "../../../model/base/ids.ts";
import type { IndexRange } from "../../../model/base/ranges.ts";
import { assert } from "../../../model/base/refusal.ts";
import {
  decodePage,
  encodePage,
  PAGE_STATES,
  type PageState,
  pageLength,
  TASKS_PER_PAGE,
  type TaskPageRecord,
  type Tries,
} from "../../../model/base/task-pages.ts";
import type { TaskCounts } from "../../../model/records/job.ts";

interface Page {
  codes: Uint8Array;
  counts: TaskCounts;
  tries: Record<number, Tries>;
  changed: boolean;
}

const NO_TRIES: Readonly<Tries> = { attempts: 0, failures: 0, losses: 0 };

const NO_TASKS: Readonly<TaskCounts> = { pending: 0, running: 0, succeeded: 0, failed: 0, cancelled: 0 };

const ALL_PENDING = new Uint8Array(TASKS_PER_PAGE);

/** Cuts ranges of positions at the ends of pages. `from` and `to` count from the page's start. */
function* byPage(spans: readonly IndexRange[]): Generator<[page: number, from: number, to: number, step: number]> {
  for (const [first, last, step] of spans) {
    for (let position = first; position <= last; ) {
      const from = position % TASKS_PER_PAGE;
      const count = Math.floor(Math.min(last - position, TASKS_PER_PAGE - 1 - from) / step) + 1;
      burn(PRICES.look + count * PRICES.task);
      yield [Math.floor(position / TASKS_PER_PAGE), from, from + (count - 1) * step, step];
      position += count * step;
    }
  }
}

function countsOf(codes: Uint8Array): TaskCounts {
  const counts = { ...NO_TASKS };
  for (const code of codes) counts[PAGE_STATES[code] as PageState]++;
  return counts;
}

function isWhole({ codes }: Page, from: number, to: number, step: number): boolean {
  return step === 1 && to - from + 1 === codes.length;
}

/** Returns how many it replaced. */
function replaceIn(page: Page, [from, to, step]: IndexRange, state: PageState, by: PageState): number {
  const { codes, counts } = page;
  const [code, replacement] = [PAGE_STATES.indexOf(state), PAGE_STATES.indexOf(by)];
  if (isWhole(page, from, to, step) && counts[state] + counts[by] === codes.length) {
    codes.fill(replacement);
    return counts[state];
  }
  let count = 0;
  for (let at = from; at <= to; at += step) {
    if (codes[at] !== code) continue;
    codes[at] = replacement;
    count++;
  }
  return count;
}

/** The state of each task of a job: a byte for each, in pages that exist only once one of their tasks has started. */
export class TaskTable {
  readonly counts: TaskCounts;
  private readonly pages: (Page | undefined)[] = [];
  private changed: number[] = [];
  /** No task before this position is pending. */
  private firstPending = 0;

  constructor(
    private size: number,
    stored: readonly TaskPageRecord[] = [],
  ) {
    this.counts = { ...NO_TASKS, pending: size };
    // In a large job, most pages are like some other.
    const known = new Map<string, TaskCounts>();
    for (const { page, states, tries } of stored) {
      const codes = decodePage(states, pageLength(size, page));
      const key = `${codes.length} ${states}`;
      const counts = known.get(key) ?? countsOf(codes);
      known.set(key, counts);
      burn(PRICES.page);
      this.pages[page] = { codes, counts: { ...counts }, tries, changed: false };
      this.counts.pending -= codes.length;
      for (const state of PAGE_STATES) this.counts[state] += counts[state];
    }
  }

  /** What its pages take in memory. */
  get bytes(): number {
    return this.pages.reduce((total, page) => total + (page?.codes.length ?? 0), 0);
  }

  stateAt(position: number): PageState {
    const code = this.pages[Math.floor(position / TASKS_PER_PAGE)]?.codes[position % TASKS_PER_PAGE] ?? 0;
    return PAGE_STATES[code] as PageState;
  }

  set(position: number, state: PageState): void {
    const page = this.change(position);
    this.recount(page, this.stateAt(position), state, 1);
    page.codes[position % TASKS_PER_PAGE] = PAGE_STATES.indexOf(state);
    if (state === "pending") this.firstPending = Math.min(this.firstPending, position);
  }

  /** How many of the tasks at these positions are in one of these states. */
  countIn(spans: readonly IndexRange[], states: readonly PageState[]): number {
    const counted = PAGE_STATES.map((state) => Number(states.includes(state)));
    let count = 0;
    for (const [number, from, to, step] of byPage(spans)) {
      const page = this.pages[number];
      const codes = page?.codes ?? ALL_PENDING;
      if (page && isWhole(page, from, to, step)) for (const state of states) count += page.counts[state];
      else for (let at = from; at <= to; at += step) count += counted[codes[at] as number] as number;
    }
    return count;
  }

  /** Gives a new state to those of the tasks at these positions that are in one of `states`. It is quick for millions. */
  replace(spans: readonly IndexRange[], states: readonly PageState[], by: PageState): void {
    for (const [number, from, to, step] of byPage(spans)) {
      for (const state of states) {
        if (!(this.pages[number] ? this.pages[number].counts[state] > 0 : state === "pending")) continue;
        const page = this.change(number * TASKS_PER_PAGE);
        this.recount(page, state, by, replaceIn(page, [from, to, step], state, by));
        if (by === "pending") this.firstPending = Math.min(this.firstPending, number * TASKS_PER_PAGE + from);
      }
    }
  }

  /** Adds a pending task at the end. */
  grow(): void {
    const position = this.size++;
    this.counts.pending++;
    if (!this.pages[Math.floor(position / TASKS_PER_PAGE)]) return;
    // Stored again, or a page that repeats would repeat into the new place.
    const page = this.change(position);
    page.codes = Uint8Array.of(...page.codes, 0);
    page.counts.pending++;
  }

  nextPending(): number {
    assert(this.counts.pending > 0, "a task is pending");
    for (let page = Math.floor(this.firstPending / TASKS_PER_PAGE); ; page++) {
      const from = Math.max(0, this.firstPending - page * TASKS_PER_PAGE);
      const found = this.pages[page]?.codes.indexOf(0, from) ?? from;
      if (found >= 0) {
        this.firstPending = page * TASKS_PER_PAGE + found;
        return this.firstPending;
      }
    }
  }

  /** The tasks that have been given one of these states, which may not include `pending`. */
  *positionsOf(
    states: readonly PageState[],
    spans: readonly IndexRange[] = [[0, this.size - 1, 1]],
  ): Generator<number> {
    for (const [number, from, to, step] of byPage(spans)) {
      const codes = this.pages[number]?.codes;
      for (let at = from; codes && at <= to; at += step) {
        if (states.includes(PAGE_STATES[codes[at] as number] as PageState)) yield number * TASKS_PER_PAGE + at;
      }
    }
  }

  triesAt(position: number): Readonly<Tries> {
    return this.pages[Math.floor(position / TASKS_PER_PAGE)]?.tries[position] ?? NO_TRIES;
  }

  /** Null for a task that will not run again. */
  setTries(position: number, tries: Tries | null): void {
    if (tries) this.change(position).tries[position] = tries;
    else delete this.change(position).tries[position];
  }

  takeChangedPages(job: JobId): TaskPageRecord[] {
    const numbers = this.changed;
    this.changed = [];
    return numbers.map((number) => {
      const page = this.pages[number] as Page;
      page.changed = false;
      return { job, page: number, states: encodePage(page.codes), tries: page.tries };
    });
  }

  private recount(page: Page, from: PageState, to: PageState, count: number): void {
    for (const counts of [this.counts, page.counts]) {
      counts[from] -= count;
      counts[to] += count;
    }
  }

  private change(position: number): Page {
    const number = Math.floor(position / TASKS_PER_PAGE);
    const pending = pageLength(this.size, number);
    this.pages[number] ??= {
      codes: new Uint8Array(pending),
      counts: { ...NO_TASKS, pending },
      tries: {},
      changed: false,
    };
    const page = this.pages[number];
    if (!page.changed) {
      burn(PRICES.page);
      this.changed.push(number);
    }
    page.changed = true;
    return page;
  }
}

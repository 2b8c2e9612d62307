import type { JobId } from "../../model/ids.ts";
import type { TaskCounts, TaskPageRecord, Tries } from "../../model/records.ts";
import { assert } from "../../model/refusal.ts";
import {
  decodePage,
  encodePage,
  PAGE_STATES,
  type PageState,
  pageLength,
  TASKS_PER_PAGE,
} from "../../model/task-pages.ts";

interface Page {
  codes: Uint8Array;
  tries: Record<number, Tries>;
  changed: boolean;
}

const NO_TRIES: Readonly<Tries> = { attempts: 0, failures: 0, losses: 0 };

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
    this.counts = { pending: size, running: 0, succeeded: 0, failed: 0, cancelled: 0 };
    for (const { page, states, tries } of stored) {
      const codes = decodePage(states, pageLength(size, page));
      this.pages[page] = { codes, tries, changed: false };
      this.counts.pending -= codes.length;
      for (const code of codes) this.counts[PAGE_STATES[code] as PageState]++;
    }
  }

  stateAt(position: number): PageState {
    const code = this.pages[Math.floor(position / TASKS_PER_PAGE)]?.codes[position % TASKS_PER_PAGE] ?? 0;
    return PAGE_STATES[code] as PageState;
  }

  set(position: number, state: PageState): void {
    this.counts[this.stateAt(position)]--;
    this.counts[state]++;
    this.change(position).codes[position % TASKS_PER_PAGE] = PAGE_STATES.indexOf(state);
    if (state === "pending") this.firstPending = Math.min(this.firstPending, position);
  }

  /** Adds a pending task at the end. */
  grow(): void {
    const number = Math.floor(this.size++ / TASKS_PER_PAGE);
    const page = this.pages[number];
    if (page) page.codes = Uint8Array.of(...page.codes, 0);
    this.counts.pending++;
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
  *positionsOf(states: readonly PageState[]): Generator<number> {
    for (const [number, page] of this.pages.entries()) {
      for (let at = 0; page && at < page.codes.length; at++) {
        if (states.includes(PAGE_STATES[page.codes[at] as number] as PageState)) yield number * TASKS_PER_PAGE + at;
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

  private change(position: number): Page {
    const number = Math.floor(position / TASKS_PER_PAGE);
    this.pages[number] ??= { codes: new Uint8Array(pageLength(this.size, number)), tries: {}, changed: false };
    const page = this.pages[number];
    if (!page.changed) this.changed.push(number);
    page.changed = true;
    return page;
  }
}

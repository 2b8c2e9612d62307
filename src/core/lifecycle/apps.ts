import { assert } from "../../model/base/refusal.ts";
import type { AppRecord, AppState } from "../../model/records/app.ts";
import type { Past } from "../../model/wire/requests.ts";
import type { State, Timer } from "../state/state.ts";

/** The live generation of one user's application id. */
export interface App {
  readonly record: AppRecord;
  /** Its live jobs. */
  jobs: number;
}

type AppEvent = "work-arrived" | "work-started" | "work-ended" | "lingered";

/** An event that a state does not list leaves it as it is. */
const LIFECYCLE: Record<AppState, Partial<Record<AppEvent, AppState>>> = {
  accepted: { "work-started": "running", "work-ended": "completing" },
  running: { "work-ended": "completing" },
  completing: { "work-arrived": "running", lingered: "completed" },
  completed: {},
};

/** The user is part of the key, so that one person's id cannot capture another's jobs. No user name has a space. */
export function appKey({ user, id }: { user: string; id: string }): string {
  return `${user} ${id}`;
}

function save(state: State, record: AppRecord, from: AppState | null): void {
  const { user, id: app, generation, state: to } = record;
  state.outbox.apps.add(record);
  state.emit({ type: "app.changed", user, app, generation, from, to });
}

export function watchLinger(state: State, record: AppRecord): void {
  if (record.completesAtMs === null) return;
  const { completesAtMs: atMs, generation } = record;
  state.timers.push({ kind: "app-linger", atMs, app: appKey(record), generation });
}

export function tellApp(state: State, { record }: App, event: AppEvent): void {
  const from = record.state;
  const to = LIFECYCLE[from][event];
  if (!to) return;
  record.state = to;
  if (to === "completed") state.apps.delete(appKey(record));
  else {
    record.completesAtMs = to === "completing" ? state.nowMs + state.settings.appLingerMs : null;
    watchLinger(state, record);
  }
  save(state, record, from);
}

function lastGeneration(state: State, key: string, past: Past): number {
  const known = [...past.apps, ...state.outbox.apps].filter((app) => appKey(app) === key);
  return Math.max(0, ...known.map((app) => app.generation));
}

/** The store's answer for a batch, and the applications that steps and schedules had asked it about. */
export interface Recalled {
  past: Past;
  apps: ReadonlyMap<string, unknown>;
}

/** Whether work that no request brings can join an application in this batch. If not, it can in the next. */
export function knowsApp(state: State, user: string, id: string, recalled: Recalled): boolean {
  const key = appKey({ user, id });
  if (state.apps.has(key) || recalled.apps.has(key)) return true;
  state.appsToRecall.set(key, { user, id });
  return false;
}

/**
 * The application that new work with this id belongs to. The clock decides, not the timer, which may not have been
 * seen to yet: before the instant of completion the work revives it, and from that instant on it starts a new one.
 */
export function joinApp(state: State, user: string, id: string, past: Past): App {
  const key = appKey({ user, id });
  const last = state.apps.get(key);
  if (last && (last.record.completesAtMs ?? Number.POSITIVE_INFINITY) > state.nowMs) {
    tellApp(state, last, "work-arrived");
    return last;
  }
  if (last) tellApp(state, last, "lingered");
  const generation = lastGeneration(state, key, past) + 1;
  const record: AppRecord = { user, id, generation, state: "accepted", createdAtMs: state.nowMs, completesAtMs: null };
  const app = { record, jobs: 0 };
  state.apps.set(key, app);
  save(state, record, null);
  return app;
}

export function lingerEnded(state: State, timer: Extract<Timer, { kind: "app-linger" }>): void {
  const app = state.apps.get(timer.app);
  if (app?.record.generation !== timer.generation || app.record.completesAtMs !== timer.atMs) return;
  assert(app.jobs === 0, "a completing application has no jobs");
  tellApp(state, app, "lingered");
}

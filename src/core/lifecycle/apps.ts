import { assert } from "../../model/base/refusal.ts";
import type { AppRecord, AppState } from "../../model/records/app.ts";
import type { Past } from "../../model/wire/requests.ts";
import type { Recalled } from "../state/live/controller.ts";
import { type App, appKey } from "../state/live/job.ts";
import type { State } from "../state/state.ts";

type AppEvent = "work-arrived" | "work-started" | "work-ended" | "lingered";

/** An event that a state does not list leaves it as it is. */
const LIFECYCLE: Record<AppState, Partial<Record<AppEvent, AppState>>> = {
  accepted: { "work-started": "running", "work-ended": "completing" },
  running: { "work-ended": "completing" },
  completing: { "work-arrived": "running", lingered: "completed" },
  completed: {},
};

function save(state: State, app: App, from: AppState | null): void {
  const { user, id, generation, state: to } = app.record;
  state.apps.save(app);
  state.emit({ type: "app.changed", user, app: id, generation, from, to });
}

export function watchLinger(state: State, record: AppRecord): void {
  const { completesAtMs: atMs } = record;
  if (atMs === null) return;
  state.timers.set({
    atMs,
    isCurrent: () => record.state === "completing" && record.completesAtMs === atMs,
    fire(): void {
      const app = state.apps.get(appKey(record));
      assert(app?.jobs === 0, "a completing application has no jobs");
      tellApp(state, app, "lingered");
    },
  });
}

export function tellApp(state: State, app: App, event: AppEvent): void {
  const { record } = app;
  const from = record.state;
  const to = LIFECYCLE[from][event];
  if (!to) return;
  record.state = to;
  if (to === "completed") state.apps.evict(app);
  else {
    record.completesAtMs = to === "completing" ? state.nowMs + state.settings.appLingerMs : null;
    watchLinger(state, record);
  }
  save(state, app, from);
}

function lastGeneration(state: State, key: string, past: Past): number {
  const known = [...past.apps, ...Array.from(state.apps.unsaved.values(), ({ record }) => record)].filter(
    (app) => appKey(app) === key,
  );
  return Math.max(0, ...known.map((app) => app.generation));
}

/** Whether work that no request brings can join an application in this batch. If not, it can in the next. */
export function knowsApp(state: State, user: string, id: string, recalled: Recalled): boolean {
  const key = appKey({ user, id });
  if (state.apps.has(key) || recalled.apps.has(key)) return true;
  state.agenda.appsToRecall.set(key, { user, id });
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
  state.apps.add(app);
  save(state, app, null);
  return app;
}

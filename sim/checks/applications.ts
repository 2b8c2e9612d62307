import type { ClusterEvent } from "../../src/model/records/events.ts";
import { appName } from "../store/tables.ts";
import type { Check, World } from "../world/world.ts";

type Change = Extract<ClusterEvent, { type: "app.changed" }>;

/** Work before the instant of completion revives an application, later work begins a generation, and none is orphaned. */
export function applications(world: World): Check {
  const { tables, plan } = world;
  const latest = new Map<string, Change>();
  const completesAtMs = new Map<string, number>();

  function checkChange(event: Change): void {
    const name = appName(event.user, event.app);
    const last = latest.get(name);
    const dueMs = completesAtMs.get(name) ?? 0;
    const fail = (what: string): void =>
      world.fail("applications", `generation ${event.generation} of ${name} ${what}`);
    latest.set(name, event);
    if (event.from === null) {
      if (event.generation !== (last?.generation ?? 0) + 1 || (last && last.to !== "completed"))
        fail("begins out of turn");
      if (last) world.count("an application id is used again");
      if (event.atMs === dueMs) world.count("work arrives at the very millisecond that its application completes");
    } else if (event.generation !== last?.generation || event.from !== last.to) fail(`was never ${event.from}`);
    else if (event.to === "completing") completesAtMs.set(name, event.atMs + plan.settings.appLingerMs);
    else if (event.to === "completed" && event.atMs < dueMs) fail("completes early");
    else if (event.from === "completing" && event.to === "running") {
      world.count("an application is revived");
      if (event.atMs >= dueMs) fail("is revived after its instant of completion");
    }
  }

  return {
    committed({ commit }): void {
      for (const event of commit.events) if (event.type === "app.changed") checkChange(event);
      for (const { id, user, app, endedAtMs } of commit.apps.length > 0 ? tables.liveJobs.values() : commit.jobs) {
        if (!app || endedAtMs !== null) continue;
        const { generation, state } = tables.apps.get(appName(user, app.id)) ?? {};
        if (generation !== app.generation || state === "completing" || state === "completed")
          world.fail("applications", `job ${id} is live in generation ${app.generation} of ${app.id}, which is over`);
      }
    },
  };
}

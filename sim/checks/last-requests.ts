import type { AttemptId } from "../../src/model/base/ids.ts";
import type { Process } from "../engine/machine.ts";
import type { Check, World } from "../world/world.ts";

/** Until its time is up, no server stops a retired replica that it has a request with, or sends one after that. */
export function lastRequests(world: World): Check {
  const underWay = new Map<Process, Map<AttemptId, number>>();
  const stoppedBy = new Map<AttemptId, Process>();
  return {
    committed({ server, commit, nowMs }): void {
      for (const { id, stopCause, replica } of commit.attempts) {
        if (stopCause !== "retired" || stoppedBy.has(id)) continue;
        stoppedBy.set(id, server);
        if (underWay.get(server)?.get(id) && nowMs < (replica?.retireByMs ?? 0))
          world.fail("services", `attempt ${id} is stopped with a request under way`);
      }
    },
    proxied(server, id, change): void {
      const counts = underWay.get(server) ?? new Map<AttemptId, number>();
      underWay.set(server, counts.set(id, (counts.get(id) ?? 0) + change));
      const { replica, stopCause } = world.tables.attempts.get(id) ?? {};
      if (change > 0 && (stoppedBy.get(id) === server || replica?.health === "starting"))
        world.fail("services", `a request goes to attempt ${id}, which is ${stopCause ?? "not ready"}`);
      if (change < 0 && replica?.retireByMs && !stopCause && counts.get(id) === 0)
        world.count("a retired replica finishes its last request");
    },
  };
}

import { OF_CHANGES_AND_PODS } from "./changes-and-pods.ts";
import { OF_CREDENTIALS } from "./credentials.ts";
import { AFTER_PASS, type Mutant } from "./mutant.ts";
import { OF_RESULTS } from "./results.ts";
import { OF_SERVICES_AND_FLEETS } from "./services-and-fleets.ts";
import { OF_TIME } from "./time.ts";
import { OF_USERS } from "./users.ts";
import { OF_WORKFLOWS } from "./workflows.ts";

/** Only the start of the call, so that what is committed can change. */
const COMMIT = "await store.commit(epoch,";

export const MUTANTS: Mutant[] = [
  {
    fault: "placing from a stale capacity count",
    caughtBy: "P1",
    patches: [
      {
        file: "src/core/scheduling/gate.ts",
        find: "chargeAllocation(state, booked, 1);",
        put: `chargeAllocation(state, booked, 1);
          const count = (sign) => { for (const name in resources) node.free[name] += sign * resources[name]; };
          count(1);
          (state.afterPass ??= []).push(() => count(-1));`,
      },
      AFTER_PASS,
    ],
  },
  {
    fault: "replying before the commit",
    caughtBy: "P2",
    patches: [{ file: "src/server/loop/commit-loop.ts", find: COMMIT, put: `batch.release(), ${COMMIT}` }],
  },
  {
    fault: "freeing capacity at cancel instead of at exit",
    caughtBy: "P1",
    patches: [
      {
        file: "src/core/requests/cancel.ts",
        find: "else cancelWhole(state, job, caller.name);",
        put: `else {
          cancelWhole(state, job, caller.name);
          for (const attempt of [...job.attempts]) finishAttempt(state, attempt, { ending: "stopped" });
        }`,
      },
      {
        file: "src/core/requests/cancel.ts",
        find: "import { settle }",
        put: 'import { finishAttempt } from "../lifecycle/attempts.ts"; import { settle }',
      },
    ],
  },
  {
    // The server and the launcher each prevent this alone, so both are broken.
    fault: "starting a re-sent attempt twice",
    caughtBy: "P4",
    patches: [
      {
        file: "src/core/nodes/sync.ts",
        find: 'state.order(node, { type: "stopBy", attempt: id, stopBy });',
        put: "attempt.job.controller.orderStart(attempt);",
      },
      { file: "src/agent/launcher/control/launcher.ts", find: "if (this.attempts.knows(attempt)) return;", put: "" },
      {
        file: "src/agent/launcher/control/launcher.ts",
        find: "const lacking = this.lacking(order, sync);",
        put: "const lacking = this.attempts.knows(attempt) ? undefined : this.lacking(order, sync);",
      },
    ],
  },
  {
    fault: "oldest job first",
    caughtBy: "P5",
    patches: [{ file: "src/core/scheduling/leaf-order.ts", find: 'this.policy.order !== "fair"', put: "true" }],
  },
  {
    fault: "queues served in turn, whatever their shares",
    caughtBy: "P5",
    patches: [{ file: "src/core/scheduling/selector.ts", find: "if (hasRivals)", put: "if (false)" }],
  },
  {
    fault: "an application's clean-up that ignores the generation",
    caughtBy: "applications",
    scenario: "reused-application-id",
    patches: [
      {
        file: "src/core/lifecycle/apps.ts",
        find: "state.timers.set({",
        put: `state.timers.set({ atMs, isCurrent: () => true, fire() {
            const app = state.apps.get(appKey(record));
            if (!app || app.record === record) return;
            state.apps.evict(app);
            app.record.state = "completed";
            state.apps.save(app);
          } });
          state.timers.set({`,
      },
    ],
  },
  {
    // The check belongs to the store. The contract tests make sure that the real ones have it.
    fault: "a missing epoch check in the store",
    caughtBy: "P9",
    scenario: "leader-asleep",
    patches: [{ file: "sim/store/database.ts", find: "if (epoch !== this.epoch) throw", put: "if (false) throw" }],
  },
  {
    fault: "a fenced leader that commits under its successor's epoch",
    caughtBy: "P9",
    scenario: "leader-asleep",
    patches: [
      {
        file: "src/server/loop/commit-loop.ts",
        find: COMMIT,
        put: `await ((commit) => store.commit(epoch, commit).catch((error) => {
          if (error.kind !== "fenced") throw error;
          return store.commit(epoch + 1, commit);
        }))(`,
      },
    ],
  },
  {
    fault: "a placement that ignores a fresh reservation",
    caughtBy: "P6",
    patches: [
      {
        file: "src/core/allocation/rules.ts",
        find: "if (node.reservations.size === 0) return undefined;",
        put: "if ([...node.reservations].every(({ record }) => nowMs - record.createdAtMs < 1000)) return undefined;",
      },
    ],
  },
  {
    fault: "a launcher that does not clear work for a window",
    caughtBy: "P6",
    scenario: "window-over-running-work",
    patches: [{ file: "src/agent/launcher/control/run.ts", find: "this.stopBy = stopBy;", put: "" }],
  },
  {
    fault: "a gang that runs on without a failed rank",
    caughtBy: "P7",
    patches: [
      {
        file: "src/core/kinds/gang/kind.ts",
        find: "for (const rank of this.job.live)",
        put: 'if (cause !== "gang") for (const rank of this.job.live)',
      },
    ],
  },
  {
    fault: "a quota checked for one rank of a gang only",
    caughtBy: "P8",
    patches: [
      {
        file: "src/core/allocation/rules.ts",
        find: "quota.lacks(total, besides)",
        put: "quota.lacks(job.demand.size > 1 ? job.demand.parts[0].shape.resources : total, besides)",
      },
    ],
  },
  {
    fault: "a dependant that is not told of an end",
    caughtBy: "P3",
    patches: [
      {
        file: "src/core/state/indexes/dependencies.ts",
        find: "else met.add(awaited.id);",
        put: "",
      },
    ],
  },
  {
    fault: "a drain that is not stored",
    caughtBy: "reload",
    patches: [{ file: "src/core/nodes/admin.ts", find: "state.nodes.save(node);", put: "" }],
  },
  ...OF_SERVICES_AND_FLEETS,
  ...OF_WORKFLOWS,
  ...OF_CHANGES_AND_PODS,
  ...OF_TIME,
  ...OF_RESULTS,
  ...OF_CREDENTIALS,
  ...OF_USERS,
];

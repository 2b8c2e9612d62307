import { AFTER_PASS, type Mutant } from "./mutant.ts";

export const OF_SERVICES_AND_FLEETS: Mutant[] = [
  {
    fault: "placements that read the same count of busy blocks",
    caughtBy: "P1",
    scenario: "replicas-piled-on-one-host",
    patches: [
      {
        file: "src/core/allocation/accounts.ts",
        find: "node.book(allocation, sign);",
        put: `const count = () => { node.book(allocation, sign); state.index.useChanged(node); };
          if (sign > 0 && node.session && allocation.job.traits.longRunning && node.record.info.blocks) (state.afterPass ??= []).push(count);
          else count();`,
      },
      {
        file: "src/core/allocation/accounts.ts",
        find: "if (sign > 0) state.index.useChanged(node);",
        put: "if (sign > 0);",
      },
      // Spreading alone would keep them apart, so it too goes by what was there before the pass.
      {
        file: "src/core/kinds/service/replicas.ts",
        find: "if (record.replica?.retireByMs === null)",
        put: 'if (record.state !== "starting")',
      },
      AFTER_PASS,
    ],
  },
  {
    fault: "a rollout that counts replicas that are not ready",
    caughtBy: "services",
    patches: [
      {
        file: "src/core/kinds/service/rollout.ts",
        find: "ready + stale.length >",
        put: "fresh.length + stale.length >",
      },
    ],
  },
  {
    fault: "a retired replica stopped under its last requests",
    caughtBy: "services",
    patches: [
      { file: "src/server/proxy/loads.ts", find: "if (!this.loads.has(attempt)) this.quiet", put: "this.quiet" },
    ],
  },
  {
    fault: "an instance made twice, by a leader and its successor",
    caughtBy: "fleets",
    scenario: "provider-in-trouble",
    patches: [{ file: "src/server/provisioner/reconciler.ts", find: "epoch === this.leader.epoch && ", put: "" }],
  },
  {
    fault: "an idle instance given up under a reservation",
    caughtBy: "fleets",
    scenario: "idle-instance-reserved",
    patches: [{ file: "src/core/fleets/reconcile.ts", find: " + reservations.size === 0", put: " === 0" }],
  },
  {
    fault: "an instance that is made late, and never looked for",
    caughtBy: "P3",
    scenario: "provider-in-trouble",
    patches: [{ file: "src/server/provisioner/reconciler.ts", find: "await this.unclaimed(listed)", put: "[]" }],
  },
];

import type { Mutant } from "./mutant.ts";

export const OF_CREDENTIALS: Mutant[] = [
  {
    fault: "a removed node's credential that still lets it join",
    caughtBy: "credentials",
    patches: [{ file: "src/core/nodes/sync.ts", find: "if (removal) return removal;", put: "" }],
  },
  {
    fault: "a replaced join token that still gives a credential",
    caughtBy: "credentials",
    patches: [{ file: "src/core/nodes/joining.ts", find: "proof.seed !== state.credentials.seeds.join", put: "false" }],
  },
  {
    fault: "a join token that gives a taken name",
    caughtBy: "credentials",
    patches: [
      {
        file: "src/core/nodes/joining.ts",
        find: "if (!state.nodes.has(name)) return undefined;",
        put: "return undefined;",
      },
    ],
  },
  {
    fault: "a removed node's name that needs no opening",
    caughtBy: "credentials",
    patches: [{ file: "src/core/nodes/sync.ts", find: "record.rejoined = true;", put: ";" }],
  },
  {
    fault: "a removal by force that leaves the node's attempts live",
    caughtBy: "credentials",
    patches: [{ file: "src/core/nodes/admin.ts", find: "if (busy) loseNode(", put: "if (false) loseNode(" }],
  },
];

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
    patches: [{ file: "src/core/credentials.ts", find: "proof.seed !== state.tokenSeeds.join", put: "false" }],
  },
];

import type { WorkflowSpec } from "../../../src/client/index.ts";
import { workflowOf } from "../heavy-user.ts";
import { type Load, NOWHERE } from "../load.ts";

/** A workflow of one step with these fields. */
function loopOf(step: object): Load {
  const text = JSON.stringify({ type: "workflow", steps: [{ name: "turn", commands: ["true"], ...step }] });
  return { run: (user) => user.runJob(workflowOf(text)) };
}

/** The loop and the workflow's root are steps too. */
const LARGEST: WorkflowSpec = {
  entry: { template: "main" },
  templates: {
    main: { stages: [[{ name: "turn", template: "work", loop: { count: "249990" } }]] },
    work: { run: { command: ["true"], on: NOWHERE } },
  },
};

/** Each expression stays within the bound on one evaluation. It is their number that costs. */
export const WORKFLOW_LOADS: Record<string, Load> = {
  conditions: loopOf({ for_each: "1..3000", when: "any(1..80000, # * item % 11 == 11)" }),
  patterns: loopOf({
    for_each: "1..2000",
    when: "repeat('ab', 5000) matches ('(a|b)*a(a|b){20}c' + string(item))",
  }),
  texts: loopOf({ for_each: "1..2000", on: NOWHERE, env: { TEXT: `\${{ repeat(string(item), 25000) }}` } }),
  steps: { run: (user) => user.runJob({ workflow: LARGEST }) },
};

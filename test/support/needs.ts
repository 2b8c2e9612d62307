import { findProgram } from "./programs.ts";

/**
 * Each of these says whether a suite can run here, for `describe.runIf(needs(…))`, and prints what is missing if not.
 * With BERTH_TEST_NO_SKIPS=1 they throw instead, so that CI cannot pass by skipping.
 * Only a `*.system.test.ts` may ask, since `npm test` must run whole on any machine.
 */

export function needs(program: string, installCommand: string): boolean {
  return needsThat(findProgram(program) !== undefined, `${program}. Install it with: ${installCommand}`);
}

export function needsRoot(purpose: string): boolean {
  return needsThat(process.getuid?.() === 0, `root, ${purpose}. Run them with: sudo npm run test:system`);
}

export function needsThat(present: boolean, what: string): boolean {
  if (process.env.BERTH_TEST_TIER === "quick") throw new Error(`Name this file *.system.test.ts: it needs ${what}`);
  if (present) return true;
  if (process.env.BERTH_TEST_NO_SKIPS === "1") throw new Error(`These tests may not be skipped, and need ${what}`);
  // Not the console, which the reporter silences for a file in which nothing ran.
  process.stderr.write(`Skipping tests that need ${what}\n`);
  return false;
}

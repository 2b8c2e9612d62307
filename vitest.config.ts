import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";

const SYSTEM_TESTS = "test/**/*.system.test.ts";

function tier(name: string, files: { include: string[]; exclude?: string[] }): TestProjectInlineConfiguration {
  return {
    test: {
      name,
      ...files,
      env: { BERTH_TEST_TIER: name },
      // No test replaces a module, so each worker loads the source once.
      isolate: false,
      // No test measures speed, so these only have to end one that hangs.
      testTimeout: 300_000,
      hookTimeout: 120_000,
    },
  };
}

export default defineConfig({
  test: {
    // A file's name says which tier it is in. `npm test` runs the first, and `npm run test:system` the second.
    projects: [
      tier("quick", { include: ["test/**/*.test.ts"], exclude: [SYSTEM_TESTS] }),
      tier("system", { include: [SYSTEM_TESTS] }),
    ],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests spend much of their time waiting for processes.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
  },
});

import { defineConfig } from "vitest/config";
import { LongestFirst } from "./test/support/longest-first.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests spend much of their time waiting for processes.
    maxWorkers: 4,
    // No test replaces a module, so each worker loads the source once.
    isolate: false,
    sequence: { sequencer: LongestFirst },
    // No test measures speed, so these only have to end one that hangs.
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});

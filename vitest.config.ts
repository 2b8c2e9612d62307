import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests spend much of their time waiting for processes.
    maxWorkers: 4,
    // No test measures speed, so these only have to end one that hangs.
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});

import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    maxWorkers: 2,
    // No test measures speed, so these only have to end one that hangs.
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});

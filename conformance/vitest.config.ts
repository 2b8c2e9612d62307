import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["conformance/**/*.test.ts"], maxWorkers: 2, testTimeout: 600_000 },
});

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundle } from "../../scripts/bundle.ts";
import { processesOf, signal } from "./pids.ts";

/**
 * Bundles the product once for the run, where it can find its packages and where no other run will overwrite it.
 * A failure is handed on to `distDir`, so that it fails the tests that need the bundle and no others.
 */
export default async function setup(): Promise<() => void> {
  const cache = resolve("node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const dist = mkdtempSync(join(cache, "test-dist-"));
  try {
    await bundle(dist);
    process.env.BERTH_TEST_DIST = dist;
  } catch (error) {
    process.env.BERTH_TEST_DIST_ERROR = String(error).slice(0, 4000);
  }
  const cleanUp = (): void => {
    // An interrupted run leaves its clusters running. A launcher that is asked to end takes its tasks with it.
    for (const { pid, command } of processesOf(dist)) if (command.includes(`${dist}/`)) signal(pid, "SIGTERM");
    rmSync(dist, { recursive: true, force: true });
  };
  process.once("exit", cleanUp);
  return cleanUp;
}

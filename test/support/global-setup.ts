import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { bundle } from "../../scripts/bundle.ts";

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
  return () => rmSync(dist, { recursive: true, force: true });
}

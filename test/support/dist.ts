import { fileURLToPath } from "node:url";

/** Where the bundled product is: the test run's own copy, or else what `npm run build` made. */
export function distDir(): string {
  const failure = process.env.BERTH_TEST_DIST_ERROR;
  if (failure) throw new Error(`This test needs the bundle, which could not be built. ${failure}`);
  return process.env.BERTH_TEST_DIST ?? fileURLToPath(new URL("../../dist", import.meta.url));
}

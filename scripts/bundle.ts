import { chmodSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Every output sits in one directory, so that each finds the others by `new URL("./NAME.js", import.meta.url)`. */
const ENTRY_POINTS: Record<string, string> = {
  berth: "src/cli/main.ts",
  sdk: "src/client/index.ts",
  launcher: "src/agent/launcher/main.ts",
  "submission-worker": "src/server/submissions/worker.ts",
  "sqlite-worker": "src/store/sqlite/worker.ts",
};

/** Bundles the product into `outdir`, in chunks that a command loads only when it needs them. */
export async function bundle(outdir: string): Promise<void> {
  await build({
    entryPoints: ENTRY_POINTS,
    outdir,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    packages: "external",
    logLevel: "warning",
  });
  chmodSync(join(outdir, "berth.js"), 0o755);
}

import { join } from "node:path";
import { build } from "esbuild";

/** Bundles the web page into `outdir/web`, where the server looks for it. */
export async function bundlePage(outdir: string): Promise<void> {
  await build({
    entryPoints: { page: "web/main.tsx", icon: "web/icon.svg" },
    outdir: join(outdir, "web"),
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    loader: { ".svg": "copy" },
    logLevel: "warning",
  });
}

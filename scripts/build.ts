import { bundle } from "./bundle.ts";
import { bundlePage } from "./bundle-page.ts";

const outdir = process.argv[2] ?? "dist";
await Promise.all([bundle(outdir), bundlePage(outdir)]);

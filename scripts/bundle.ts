import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

/** Every output sits in one directory, so that each finds the others by `new URL("./NAME.js", import.meta.url)`. */
const ENTRY_POINTS: Record<string, string> = {
  sdk: "src/client/index.ts",
  launcher: "src/agent/launcher/main.ts",
  "submission-worker": "src/server/submissions/worker.ts",
  "check-worker": "src/server/web/check-worker.ts",
  "sqlite-worker": "src/store/sqlite/worker.ts",
};

/** What `berth apply` copies to SSH hosts, which have no packages: two files that need nothing but koffi. */
const FOR_HOSTS: BuildOptions = {
  entryPoints: { berth: "src/cli/host.ts", launcher: "src/agent/launcher/main.ts" },
  splitting: false,
  packages: "bundle",
  // For the CommonJS packages among them.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
};

/**
 * Node spends about a millisecond on each file that it imports, and esbuild makes a chunk for each set of importers.
 * Having every lazily loaded module import the program too leaves all that a command needs at its start in one chunk.
 */
const oneChunkAtStart: Plugin = {
  name: "one-chunk-at-start",
  setup(builder): void {
    builder.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, resolveDir, path }) =>
      kind === "dynamic-import" ? { path: resolve(resolveDir, path), namespace: "lazy" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      resolveDir: process.cwd(),
      contents: `import "./src/cli/program.ts"; export * from ${JSON.stringify(path)};`,
    }));
  },
};

/** Importing a CommonJS package makes Node scan its source first. Requiring it does not. */
const requireCommander: Plugin = {
  name: "require-commander",
  setup(builder): void {
    builder.onResolve({ filter: /^commander$/ }, ({ path }) => ({ path, namespace: "required" }));
    builder.onLoad({ filter: /./, namespace: "required" }, () => ({
      contents: `import { createRequire } from "node:module";
        export const { Command, CommanderError, InvalidArgumentError, Option } = createRequire(import.meta.url)("commander");`,
    }));
  },
};

/** What tasks get as BERTH_COMMAND. Their PATH need not have a Node. */
const COMMAND = `#!/bin/sh\nexec "\${BERTH_NODEJS:-node}" "\${0%/*}/../berth.js" "$@"\n`;

/** Bundles the product into `outdir`, in chunks that a command loads only when it needs them. */
export async function bundle(outdir: string): Promise<void> {
  const options: BuildOptions = {
    outdir,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    packages: "external",
    logLevel: "warning",
  };
  await build({ ...options, entryPoints: ENTRY_POINTS });
  await build({ ...options, entryPoints: { berth: "src/cli/main.ts" }, plugins: [oneChunkAtStart, requireCommander] });
  await build({ ...options, ...FOR_HOSTS, outdir: join(outdir, "host") });
  chmodSync(join(outdir, "berth.js"), 0o755);
  for (const directory of [join(outdir, "bin"), join(outdir, "host", "bin")]) {
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "berth"), COMMAND, { mode: 0o755 });
  }
}

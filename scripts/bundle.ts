import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

/** How the product is compiled. The simulator uses the same, so that it runs the code that users run. */
export const COMPILATION: BuildOptions = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  packages: "external",
};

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

/** Its seven files take longer to find than to run. It loads `child_process` only for a feature that Berth does not use. */
const bundleCommander: Plugin = {
  name: "bundle-commander",
  setup(builder): void {
    builder.onResolve({ filter: /^commander$/ }, ({ path }) => ({
      path: createRequire(import.meta.url).resolve(path),
    }));
    builder.onResolve({ filter: /^node:/ }, ({ kind, path }) =>
      kind === "require-call" ? { path, namespace: "required" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: path === "node:child_process" ? "" : `module.exports = process.getBuiltinModule("${path}");`,
    }));
  },
};

/** Its files take 40 ms to find, and Berth uses a small part of them. */
const bundleDecoder: Plugin = {
  name: "bundle-decoder",
  setup(builder): void {
    builder.onResolve({ filter: /^@exodus\/bytes\// }, ({ path }) => ({
      path: createRequire(import.meta.url).resolve(path),
      sideEffects: false,
    }));
  },
};

/** To import one of its own modules, Node first loads all that the module would otherwise load on demand. */
const onlyUsedBuiltins: Plugin = {
  name: "only-used-builtins",
  setup(builder): void {
    builder.onResolve({ filter: /^node:(buffer|crypto|fs|http|module|stream|util)$/ }, ({ kind, path }) =>
      kind === "import-statement" ? { path, namespace: "builtin" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => {
      const names = Object.keys(process.getBuiltinModule(path) as object);
      const exports = names.map((name) => `export const ${name} = /* @__PURE__ */ (() => all$.${name})();`);
      return {
        contents: `const all$ = process.getBuiltinModule("${path}");\nexport default all$;\n${exports.join("\n")}`,
      };
    });
  },
};

/** What tasks get as BERTH_COMMAND. Their PATH need not have a Node. */
const COMMAND = `#!/bin/sh\nexec "\${BERTH_NODEJS:-node}" "\${0%/*}/../berth.js" "$@"\n`;

/** Bundles the product into `outdir`, in chunks that a command loads only when it needs them. */
export async function bundle(outdir: string): Promise<void> {
  const options: BuildOptions = { ...COMPILATION, outdir, splitting: true, logLevel: "warning" };
  await build({ ...options, entryPoints: ENTRY_POINTS, plugins: [bundleDecoder] });
  await build({
    ...options,
    entryPoints: { berth: "src/cli/main.ts" },
    plugins: [oneChunkAtStart, bundleCommander, bundleDecoder, onlyUsedBuiltins],
  });
  await build({ ...options, ...FOR_HOSTS, outdir: join(outdir, "host") });
  chmodSync(join(outdir, "berth.js"), 0o755);
  for (const directory of [join(outdir, "bin"), join(outdir, "host", "bin")]) {
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "berth"), COMMAND, { mode: 0o755 });
  }
}

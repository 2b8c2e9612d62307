import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { brokenRules, importsIn } from "../../scripts/import-rules.ts";

/** What the linter says of a tree in which the first file of each pair imports a type from the second. */
function lint(...pairs) {
  const root = mkdtempSync(join(tmpdir(), "berth-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [from, to] of pairs) {
    mkdirSync(join(root, dirname(from)), { recursive: true });
    writeFileSync(join(root, from), `import type { T } from "./${relative(dirname(from), to)}";\n`, { flag: "a" });
  }
  return brokenRules(importsIn(root, readdirSync(root)));
}

test.each([
  ["two folders", ["web/a/x.tsx", "web/b/y.ts"], ["web/b/z.ts", "web/a/w.ts"]],
  ["a folder and its subfolder", ["sim/x.ts", "sim/a/y.ts"], ["sim/a/z.ts", "sim/w.ts"]],
  ["the subfolders of two folders", ["src/a/p/x.ts", "src/b/q/y.ts"], ["src/b/r/z.ts", "src/a/s/w.ts"]],
  ["three folders", ["src/a/x.ts", "src/b/x.ts"], ["src/b/y.ts", "src/c/y.ts"], ["src/c/z.ts", "src/a/z.ts"]],
])("a cycle between %s is refused", (_, first, ...others) => {
  expect(lint(...others)).toEqual([]);
  expect(lint(first, ...others)).toHaveLength(others.length + 1);
});

test.each([
  ["state/x.ts", "scheduling/y.ts", "scheduling is a layer above state"],
  ["scheduling/x.ts", "lifecycle/y.ts", "lifecycle is a layer above scheduling"],
  ["kinds/gang/x.ts", "kinds/pod/y.ts", "only the wiring may import a kind"],
  ["explain/x.ts", "kinds/pod/y.ts", "only the wiring may import a kind"],
  ["state/x.ts", "cluster.ts", "no layer may import the wiring"],
  ["other/x.ts", "state/y.ts", "must be one of the layers"],
])("in the core, %s may not import %s", (from, to, why) => {
  expect(lint([`src/core/${from}`, `src/core/${to}`])).toEqual([expect.stringContaining(why)]);
});

test("a layer may import those below it, and the wiring any", () => {
  const pairs = ["kinds/pod/x.ts lifecycle/y.ts", "kinds/pod/x.ts kinds/pod/y.ts", "cluster.ts kinds/pod/x.ts"];
  expect(lint(...pairs.map((pair) => pair.split(" ").map((file) => `src/core/${file}`)))).toEqual([]);
});

test.each(["allocation", "scheduling", "lifecycle"])("the code of %s names no kind of job", (layer) => {
  const folder = join(import.meta.dirname, "../../src/core", layer);
  const names = readdirSync(folder).flatMap((file) => {
    const code = readFileSync(join(folder, file), "utf8").replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, "");
    return (
      code.match(/\w*(\.kind\b|verified|quorum|service|replica|workflow|schedule\b|\bpod|placeholder|gang)\w*/gi) ?? []
    );
  });
  // These are the row of the outcomes for a rank that is stopped with the others, whose reason users see.
  expect(names).toEqual(layer === "lifecycle" ? ["gang", "gang"] : []);
});

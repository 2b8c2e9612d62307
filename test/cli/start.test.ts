import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { distDir } from "../support/dist.ts";

/** All that a file of the bundle imports before it runs, apart from the bundle's other files. */
function importsOf(file: string): string[] {
  const found = readFileSync(join(distDir(), file), "utf8").matchAll(/^(?:import|import .* from|\} from) "(.+)";$/gm);
  return [...found].flatMap(([, name = ""]) => (name.startsWith("./") ? importsOf(name) : name));
}

test("no library is imported at the start of every command, where one can cost more than Node itself", () => {
  const imports = importsOf("berth.js");
  expect(imports).toContain("node:path");
  expect(imports.filter((name) => !name.startsWith("node:"))).toEqual([]);
});

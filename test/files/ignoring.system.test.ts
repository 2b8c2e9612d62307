import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { scanIgnoring } from "../../src/client/transfers/ignore/ignore-rules.ts";
import { needs } from "../support/needs.ts";
import { plant, useDirectory } from "./trees.ts";

const at = useDirectory();
const git = (repository: string, ...args: string[]) =>
  execFileSync("git", args, { cwd: at(repository), stdio: "pipe" }).toString();

async function sent(path: string): Promise<string[]> {
  const { entries } = (await scanIgnoring(at(path), {})).listing;
  return entries.flatMap(({ name, type }) => (type === "File" ? name : [])).sort();
}

describe.runIf(needs("git", "apt-get install git"))("beside git", () => {
  test("a file that git tracks is sent whatever .gitignore says, but not against .dstackignore", async () => {
    plant(at("repo"), { ".gitignore": "*.csv\nlib/\n", ".dstackignore": "big.csv\n" });
    plant(at("repo"), { "a.csv": "", "b.csv": "", "big.csv": "", "src/lib/deep/ours": "", "src/lib/deep/made": "" });
    git("repo", "init");
    git("repo", "add", "-f", "a.csv", "big.csv", "src/lib/deep/ours");
    expect(await sent("repo")).toEqual([".dstackignore", ".gitignore", "a.csv", "src/lib/deep/ours"]);
    expect(await sent("repo/src")).toEqual(["lib/deep/ours"]);
  });

  test("for any mixture of patterns, what is sent is what git lists", async () => {
    const patterns = "* */ a a/ /a b/ /b/a a/* a/** **/b a/**/x x *.o /x /*/ b/*/x [ab] ?.o a/b/".split(" ");
    const directories = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"];
    for (const directory of directories) plant(at("repo"), { [`${directory}x`]: "", [`${directory}y.o`]: "" });
    git("repo", "init");
    let seed = 1;
    const draw = (count: number) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % count;
    };
    const pattern = () => `${draw(5) < 2 ? "!" : ""}${patterns[draw(patterns.length)]}\n`;
    const text = () => Array.from({ length: draw(4) }, pattern).join("");
    for (let round = 0; round < 200; round++) {
      const names = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"];
      const files = Object.fromEntries(names.map((name) => [name, text()]));
      plant(at("repo"), files);
      if (round % 10 === 9) git("repo", "add", "-f", `${directories[draw(directories.length)]}x`);
      const listed = git("repo", "ls-files", "-co", "--exclude-standard").split("\n").filter(Boolean);
      expect(await sent("repo"), JSON.stringify(files)).toEqual(listed.sort());
    }
  });
});

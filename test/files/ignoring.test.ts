import * as fs from "node:fs";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { scanIgnoring } from "../../src/client/transfers/ignore/ignore-rules.ts";
import { plant, unprivileged, useDirectory } from "./trees.ts";

const at = useDirectory();
beforeEach(() => {
  vi.stubEnv("HOME", at("home"));
  vi.stubEnv("XDG_CONFIG_HOME", at("config"));
});
afterEach(() => vi.unstubAllEnvs());

const empty = (names: string) => Object.fromEntries(names.split(" ").map((name) => [name, ""]));

async function sent(path: string): Promise<string> {
  const { entries } = (await scanIgnoring(at(path), {})).listing;
  return entries.flatMap(({ name, type }) => (type === "File" && !name.endsWith("ignore") ? name : [])).join(" ");
}

test("the nearest file decides, and .dstackignore decides before any of git's", async () => {
  plant(at("repo"), {
    ".git/info/exclude": "notes\nkept\n",
    ".gitignore": "*.log\nbuild/\n/top\nweights\n!kept\n",
    ".dstackignore": "docs\n!weights\n",
    "sub/.gitignore": "!a.log\n!build/\n",
    ...empty("a.log A.LOG build/x docs/x kept mine notes top weights/x"),
    ...empty("sub/a.log sub/b.log sub/build/x sub/build/x.log sub/top"),
  });
  plant(at("config"), { "git/ignore": "mine\n" });
  expect(await sent("repo")).toBe("A.LOG kept sub/a.log sub/build/x sub/top weights/x");
  expect((await scanIgnoring(at("repo"), {})).ignored.join(" ")).toBe(
    ".git/ a.log build/ docs/ mine notes sub/b.log sub/build/x.log top",
  );
});

test("the files above hold up to the repository's root, by whatever path it is reached", async () => {
  plant(at(), { ".gitignore": "code\n", "repo/.git/HEAD": "", "repo/.gitignore": ".env\n/app/src/made\n" });
  plant(at("repo/app/src"), empty(".env code made"));
  fs.symlinkSync("repo/app/src", at("shortcut"));
  for (const path of ["repo/app/src", "shortcut"]) expect(await sent(path)).toBe("code");
});

test("a linked working tree has its repository's excludes", async () => {
  plant(at("main/.git"), { "info/exclude": ".env\n", "worktrees/w/commondir": "../..\n" });
  plant(at("w"), { ".git": "gitdir: ../main/.git/worktrees/w\n", ...empty(".env code") });
  expect(await sent("w")).toBe("code");
});

test("an ignored directory that is named is sent, but not contents that are ignored themselves", async () => {
  plant(at("repo"), {
    ".git/HEAD": "",
    ".gitignore": "data/\nraw/*\n!.gitkeep\n",
    ".venv/.gitignore": "*\n",
    ...empty("data/README data/deep/a.csv data/deep/b raw/.gitkeep raw/a .venv/python"),
  });
  expect(await Promise.all(["data", "data/deep", "raw", ".venv"].map((name) => sent(`repo/${name}`)))).toEqual([
    "README deep/a.csv deep/b",
    "a.csv b",
    ".gitkeep",
    "",
  ]);
  expect(await sent("repo")).toBe("raw/.gitkeep");
});

test.each([
  // The patterns, the directory that is named, what is sent of it, and what stays behind.
  [".env *.pem scratch/", "scratch/e", "code", ".env k.pem"],
  [".env *.pem scratch/**", "scratch/e", "code", ".env k.pem"],
  [".env data/", "data", "a.csv deep/data/b", ".env deep/.env"],
  ["data/ *.csv", "data", "b", "a.csv"],
  ["data/ data/*", "data", "", "a.csv b"],
  ["config/*", "config", "", ".env app.yml deep/"],
  ["config/**", "config", "", ".env app.yml deep/"],
  ["config/* .env", "config/deep", "b", ".env"],
  ["* .env", "project", "code deep/b", ".env"],
  ["*.pem", "deploy", "", "key.pem"],
  ["*.pt", "checkpoints", "", "a.pt deep/b.pt"],
  [".*", ".hidden", "code", ".aws/ .env"],
  ["private/", "private/e", "code", "private/"],
  ["* !*/ !*.py", "src", "a.py", ".env"],
  ["config/* !config/default.yml", "config", "default.yml", "secrets.yml"],
])("under %j, naming %s sends %j and leaves %j", async (patterns, named, wanted, left) => {
  for (const file of [".gitignore", ".dstackignore"]) {
    const repository = `with${file}`;
    plant(at(repository), { ".git/HEAD": "", [file]: patterns.replaceAll(" ", "\r\n") });
    plant(at(`${repository}/${named}`), empty(`${wanted} ${left.replaceAll(/\/(?= |$)/g, "/x")}`.trim()));
    expect(await sent(`${repository}/${named}`)).toBe(wanted);
    expect((await scanIgnoring(at(`${repository}/${named}`), {})).ignored.join(" ")).toBe(left);
  }
});

test("the global file holds where another ignores everything", async () => {
  plant(at("config"), { "git/ignore": ".env\n" });
  plant(at("home"), { ".git/HEAD": "", ".gitignore": "*\n", ...empty("work/project/.env work/project/code") });
  expect(await sent("home/work/project")).toBe("code");
});

test.each([
  ["CRLF", ".env\r\nbuild/\r\n"],
  ["CR alone", ".env\rIcon[\r]\rbuild/\r"],
  ["a byte order mark", "\ufeff.env\nbuild/"],
  ["UTF-16", Buffer.from("\ufeff.env\r\nbuild/\r\n", "utf16le")],
  ["spaces at the ends of lines", ".env  \n\n# comment\nbuild/ \n"],
  ["a comment in Latin-1", Buffer.from("# caf\xe9\n.env\nbuild/\n", "latin1")],
])("an ignore file with %s holds", async (_, text) => {
  plant(at("in"), { ".gitignore": text, ...empty(".env build/x code") });
  expect(await sent("in")).toBe("code");
});

test("an ignore file that cannot be read is an error", () =>
  unprivileged(async () => {
    plant(at("in"), { "sub/.gitignore": Buffer.from(".env\r\n", "utf16le"), "sub/.env": "" });
    await expect(sent("in")).rejects.toThrow(/sub\/.gitignore:1: .*UTF-16/);
    fs.chmodSync(at("in/sub/.gitignore"), 0);
    await expect(sent("in")).rejects.toThrow("sub/.gitignore: permission denied");
  }));

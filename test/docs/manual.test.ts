import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { describe, expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.ts";
import { read } from "../formats/read.ts";
import { anchorsOf, callsOf, linksOf, PAGES, type Page, ROOT, sourcePathsOf } from "./pages.ts";

function commandsUnder(command: Command): Command[] {
  return [command, ...command.commands.flatMap(commandsUnder)];
}

/** What is typed after `berth`, such as `node drain`. */
function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}`.trim() : "";
}

/** Commander's complaint about those arguments, if it has one. No command is run. */
function complaintAbout(words: string[]): string | undefined {
  const program = createProgram(words[0]);
  for (const command of commandsUnder(program)) {
    command.configureOutput({ writeOut: () => {}, writeErr: () => {}, outputError: () => {} });
    if (command.commands.length === 0) command.action(() => {});
  }
  try {
    program.parse(words, { from: "user" });
    return undefined;
  } catch (error) {
    return (error as { exitCode?: number }).exitCode === 0 ? undefined : `berth ${words.join(" ")}: ${error}`;
  }
}

function targetOf(page: Page, link: string): string {
  const [file] = link.split("#");
  return file ? join(dirname(page.path), file) : page.path;
}

function resolves(page: Page, link: string): boolean {
  const [target, anchor] = [targetOf(page, link), link.split("#")[1]];
  if (anchor === undefined) return existsSync(join(ROOT, target));
  return PAGES.some((other) => other.path === target && anchorsOf(other).includes(anchor));
}

/** Other YAML blocks are parts of files, or other programs' settings. */
function berthFilesOf({ blocks }: Page): string[] {
  const whole = /^(type|partitions):|^apiVersion: argoproj/m;
  return blocks.filter(({ language, code }) => language === "yaml" && whole.test(code)).map(({ code }) => code);
}

function names(page: Page, words: string): boolean {
  return new RegExp(`(?<![\\w-])${words}(?![\\w-])`).test(page.text);
}

describe.each(PAGES)("$path", (page) => {
  test("its links resolve, and its commands and files are accepted", () => {
    expect.soft(linksOf(page).filter((link) => !resolves(page, link))).toEqual([]);
    expect.soft(callsOf(page).flatMap((words) => complaintAbout(words) ?? [])).toEqual([]);
    for (const file of berthFilesOf(page)) expect.soft(() => read(file), file).not.toThrow();
  });
});

test("each source path that the manual names exists", () => {
  const missing = PAGES.filter(({ path }) => path !== "CHANGELOG.md").flatMap((page) =>
    sourcePathsOf(page)
      .filter((path) => !existsSync(join(ROOT, path)))
      .map((path) => `${page.path}: ${path}`),
  );
  expect(missing).toEqual([]);
});

test("some other page links to each page", () => {
  const linked = PAGES.flatMap((page) =>
    linksOf(page)
      .map((link) => targetOf(page, link))
      .filter((target) => target !== page.path),
  );
  expect(PAGES.map(({ path }) => path).filter((path) => path.startsWith("docs/") && !linked.includes(path))).toEqual(
    [],
  );
});

describe("the command line", () => {
  const commands = commandsUnder(createProgram()).filter((command) => {
    const { parent } = command;
    return !parent || parent.createHelp().visibleCommands(parent).includes(command);
  });

  test("the list of commands has each of them", () => {
    const list = PAGES.find(({ path }) => path === "docs/user/commands.md")!;
    const leaves = commands.filter((command) => command.commands.length === 0).map(fullName);
    expect(leaves.filter((name) => !names(list, `\`${name}`))).toEqual([]);
  });

  test("each option is named on a page that names its command", () => {
    const unnamed = commands.flatMap((command) => {
      const name = fullName(command);
      const pages = PAGES.filter((page) => names(page, name ? `(berth |\`)${name}` : "berth"));
      return command.options
        .filter(
          ({ hidden, long, short }) => !hidden && !pages.some((page) => names(page, `(${long}|${short ?? long})`)),
        )
        .map(({ flags }) => `${name} ${flags}`);
    });
    expect(unnamed).toEqual([]);
  });
});

describe("these checks", () => {
  const pageWith = (language: string, code: string): Page => ({ ...PAGES[0]!, blocks: [{ language, code }] });

  test("find calls wherever a shell does", () => {
    const script = `id=$(berth submit -- a '|' {#}) # berth no\nls | berth run \\\n --after "$id" 2>log && berth ps`;
    expect(callsOf(pageWith("sh", script))).toEqual([
      ["submit", "--", "a", "|", "{#}"],
      ["run", "--after", "1"],
      ["ps"],
    ]);
    expect(callsOf(pageWith("console", "$ berth why 2\nberth said so\n"))).toEqual([["why", "2"]]);
  });

  test("have something to check", () => {
    expect(PAGES.flatMap(linksOf).length).toBeGreaterThan(100);
    expect(PAGES.flatMap(sourcePathsOf).length).toBeGreaterThan(30);
    expect(PAGES.flatMap(callsOf).length).toBeGreaterThan(50);
    expect(PAGES.flatMap(berthFilesOf).length).toBeGreaterThan(10);
  });

  test.each([
    ["sumbit -- true", /unknown command/],
    ["node evict n1", /unknown command/],
    ["run --cores 2 -- true", /unknown option/],
    ["run --time 90 -- true", /--time/],
    ["why", /missing required argument/],
  ])("refuse berth %s", (line, complaint) => {
    expect(complaintAbout(line.split(" "))).toMatch(complaint);
  });
});

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";

export const ROOT = join(import.meta.dirname, "../..");

export interface Page {
  /** From the repository's root. */
  path: string;
  text: string;
  /** The text outside fenced blocks. */
  prose: string;
  blocks: { language: string; code: string }[];
}

const FENCE = /^( *)```(\w*)\n([\s\S]*?)^\1```$/gm;

function readPage(path: string): Page {
  const text = readFileSync(join(ROOT, path), "utf8");
  const blocks = [...text.matchAll(FENCE)].map(([, indent, language, code]) => ({
    language: language!,
    code: code!.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
  return { path, text, prose: text.replace(FENCE, ""), blocks };
}

export const PAGES = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name))
  .concat("README.md", "CHANGELOG.md")
  .map(readPage);

/** The targets of links and images, less those on other sites. */
export function linksOf({ prose }: Page): string[] {
  const targets = [...prose.replace(/`[^`]*`/g, "").matchAll(/\]\(([^)\s]+)\)/g)].map(([, target]) => target!);
  return targets.filter((target) => !/^https?:/.test(target));
}

/** The files and folders of this repository that a page names in backticks. */
export function sourcePathsOf({ prose }: Page): string[] {
  return [...prose.matchAll(/`((?:src|web|sim|chaos|bench|test|scripts|deploy)\/[\w./-]*)`/g)].map(([, path]) => path!);
}

/** As GitHub makes them from headings. */
export function anchorsOf({ prose }: Page): string[] {
  return [...prose.matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

/** `berth` where a shell takes a command's name, and its words up to an operator, a comment or the line's end. */
const CALL =
  /(?:^|[|&;(]|\bdo|\bthen) *(?:\w+=\S+ +)*berth ((?:'[^']*'|"[^"]*"|\\[\s\S]|(?<! )#|(?!\d>)[^'"\\|&;<>()#\n])*)/gm;

/** The arguments of each call of `berth` in a page's shell blocks. A shell variable is taken to hold 1. */
export function callsOf({ blocks }: Page): string[][] {
  return blocks.flatMap(({ language, code }) => {
    if (language !== "sh" && language !== "console") return [];
    const script = language === "sh" ? code : code.replace(/^(?!\$ ).*$|^\$ /gm, "");
    return [...script.matchAll(CALL)].map(([, words]) => split(words!.replaceAll("\\\n", "").replace(/\$\w+/g, "1")));
  });
}

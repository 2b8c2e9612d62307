import { fail } from "../../model/base/refusal.ts";
import type { ReadContext } from "../syntax/context.ts";

/** Values that Slurm's and LoadLeveler's scripts write in the same way. */

const LARGEST_COUNT = 1_000_000;

export function parseCount(text: string, least = 1): number {
  const count = /^\s*\d+\s*$/.test(text) ? Number(text) : -1;
  return count >= least && count <= LARGEST_COUNT
    ? count
    : fail(`${JSON.stringify(text)} is not a whole number from ${least} to ${LARGEST_COUNT}`);
}

/** The API's rule for names, checked here so that a fault has its line. */
export function parseName(text: string): string {
  return /^[^\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]{1,200}$/u.test(text)
    ? text
    : fail("a name has 1 to 200 characters, and no control characters");
}

/** A file's own name, made fit to be its job's. */
export function nameAfter(path: string): string {
  return (
    [...path.slice(path.lastIndexOf("/") + 1).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "")].slice(0, 100).join("") || "job"
  );
}

export function absolutePath(path: string, { submitter }: ReadContext): string {
  if (path.startsWith("/")) return path;
  return submitter ? `${submitter.cwd}/${path}`.replace(/\/\.(?=\/|$)/g, "") : fail("give an absolute path");
}

/** As the kernel reads a `#!` line: a program, and all the rest as one argument. */
export function interpreterOf(script: string): string[] | undefined {
  const [, program, argument] = /^#![ \t]*(\S+)(.*)/.exec(script) ?? [];
  return program === undefined ? undefined : [program, argument?.trim() ?? ""].filter(Boolean);
}

/** Words as a shell would split them, with its quotes and backslashes, but nothing is expanded. */
export function splitWords(text: string, { comments }: { comments: boolean }): string[] {
  const words: string[] = [];
  let word: string | undefined;
  for (const [token, double, single, escaped] of text.matchAll(/"([^"]*)"|'([^']*)'|\\(.)|./gs)) {
    if (token === "#" && comments) break;
    if (token === '"' || token === "'") fail(`a ${token} is not closed`);
    if (/^\s$/.test(token)) {
      if (word !== undefined) words.push(word);
      word = undefined;
    } else word = (word ?? "") + (double ?? single ?? escaped ?? token);
  }
  return word === undefined ? words : [...words, word];
}

export function describeIgnored(names: Iterable<string>): string {
  return `ignoring what means nothing here: ${[...new Set(names)].join(", ")}`;
}

import { split } from "shlex";
import type { Field } from "../syntax/field.ts";
import { interpolate } from "./interpolation.ts";

/** Brackets a rank in a script until that node's address is known. No command can contain it. */
const MARK = "\0";

export function readShell(field: Field): string {
  const shell = field.text();
  if (shell === "sh" || shell === "bash") return `/bin/${shell}`;
  return shell.startsWith("/") ? shell : field.fail("must be sh, bash or an absolute path");
}

function shellWords(field: Field): string[] {
  const text = field.text();
  try {
    return split(text);
  } catch {
    return field.fail("a quote is not closed, or the text ends in a backslash");
  }
}

/** Berth's own `command`: an argument list, taken word for word. */
export function readArguments(field: Field): string[] {
  if (field.kind === "list") {
    const words = field.items().map((item) => item.text());
    if (words[0]?.includes(" ")) field.warn("the first entry is the program's name; shell lines go under commands");
    return words;
  }
  const [syntax] = /[$`|&;<>*~\n]/.exec(field.text().trim()) ?? [];
  if (!syntax) return shellWords(field);
  return field.fail(`no shell is there to read ${JSON.stringify(syntax)}; use commands, or write a list of arguments`);
}

/** `groupSizes` are those of the whole task, for references to another group's nodes. */
function expand(line: Field, groupSizes: readonly number[]): string {
  return interpolate(line.text(), line, (reference) => {
    if (reference === "run.args") {
      line.warn("run.args is empty: a file takes no further arguments");
      return "";
    }
    if (reference.startsWith("secrets."))
      line.fail(
        `a secret would show in the list of processes; put NAME=\${{ ${reference} }} under env and write $NAME`,
      );
    if (reference.startsWith("env."))
      line.fail(`list ${reference.slice(4)} under env and write $${reference.slice(4)}`);
    const [, group, node] = /^groups\[(\d+)\]\.nodes\[(\d+)\]\.IP_ADDRESS$/.exec(reference)?.map(Number) ?? [];
    if (group === undefined || node === undefined) return undefined;
    if (node >= (groupSizes[group] ?? 0)) line.fail(`${reference} names a node that the task does not have`);
    return `${MARK}${groupSizes.slice(0, group).reduce((rank, size) => rank + size, node)}${MARK}`;
  });
}

/** An entry with only words, redirections and closed quotes. It cannot reach past its own end. */
const SIMPLE_ENTRY = /^(?:[^;&|#()`\\'"\n]|'[^']*'|"[^"`\\(]*")*$/;

/**
 * It is a command of its own, since `&&` or `||` would switch `set -e` off inside the entry. It is on a line of its own,
 * since bash drops the rest of a line after an error in an expansion. The redirection keeps it out of `set -x`.
 */
const STOP_ON_FAILURE = "\n(exit $?) 2>/dev/null || exit\n";

/** What an array may replace with text that has quotes of its own. */
const MAYBE_PLACEHOLDER = /(?<!\$)\{[\p{L}\p{N}_ ./#-]*\}/u;

function isSimple(entry: string): boolean {
  return SIMPLE_ENTRY.test(entry) && !entry.includes("<<");
}

/** `eval` has the shell parse an entry by itself, so that no `||`, comment or open quote takes in the next. */
function enclosed(entry: string): string {
  if (isSimple(entry)) return entry;
  return MAYBE_PLACEHOLDER.test(entry) ? `{ ${entry}\n}` : `eval '${entry.replaceAll("'", "'\\''")}'`;
}

/** The last entry stands bare: bash can then become its program, which so gets the task's signals. */
function joinEntries(entries: string[]): string {
  return [...entries.slice(0, -1).map(enclosed), entries.at(-1)].join(STOP_ON_FAILURE);
}

/**
 * Addresses exist only once the gang is placed, and may stand inside any kind of quotes. So an outer shell joins the
 * script's pieces, which it gets as arguments and never parses, with the addresses between them.
 */
function withAddresses(shell: string, script: string): string[] {
  const pieces = script.split(MARK);
  const joined = pieces.map((piece, n) =>
    n % 2 === 0 ? `\${${n / 2 + 1}}` : `$(echo "$BERTH_NODE_ADDRESSES" | cut -d, -f${Number(piece) + 1})`,
  );
  return ["/bin/sh", "-c", `exec "$0" -c "${joined.join("")}"`, shell, ...pieces.filter((_, n) => n % 2 === 0)];
}

/** `commands` as one script, which stops at the first entry that fails. */
export function shellCommand(commands: Field, shell: string, groupSizes: readonly number[] = []): string[] {
  const lines = commands
    .items()
    .map((line) => expand(line, groupSizes).trim())
    .filter((line) => !line.split("\n").every((part) => /^\s*(#|$)/.test(part)));
  if (lines.length === 0) commands.fail("must not be empty");
  const script = joinEntries(lines);
  return script.includes(MARK) ? withAddresses(shell, script) : [shell, "-c", script];
}

/** With an entrypoint there is no shell: each of `commands` is one of its arguments. */
export function entrypointCommand(entrypoint: Field, commands: Field | undefined): string[] {
  return [...shellWords(entrypoint), ...(commands?.items() ?? []).map((line) => expand(line, []))];
}

import { InputError } from "../../model/base/refusal.ts";
import { splitWords } from "../batch/values.ts";
import type { Source } from "../syntax/source.ts";
import { SBATCH, SBATCH_VARIABLES } from "./grammar.ts";
import { Options, type Origin, UsageError } from "./options.ts";

const DIRECTIVE = "#SBATCH";

/** What a web page or a word processor makes of `--` and of quotes. */
const TYPESET = /^[–—−]|[‘’“”]/;

export function originAt(source: Source, line: number): Origin {
  return { locate: (message) => source.locate(line, message), warn: (message) => source.warn(line, message) };
}

function readDirective(text: string, options: Options, origin: Origin): void {
  let words: string[];
  try {
    words = splitWords(text, { comments: true });
  } catch (error) {
    throw error instanceof InputError ? new UsageError(origin.locate(error.message)) : error;
  }
  const [stray] = options.parse(words, origin);
  if (stray === "hetjob" || stray === "packjob") throw new InputError(origin.locate(`not supported: ${stray}`));
  if (stray === undefined) return;
  const advice = TYPESET.test(stray)
    ? "replace its typeset dash or quotes by plain ones"
    : "quote a value that has blanks, and put none around =";
  throw new UsageError(origin.locate(`${JSON.stringify(stray)} belongs to no option; ${advice}`));
}

/** Why a comment that looks like a directive is none. One that was commented out on purpose gets no warning. */
function whyIgnored(line: string): string | undefined {
  if (/^\s+#SBATCH/.test(line)) return "it is indented";
  if (/^\s*#sbatch\s+-/i.test(line)) return `it must be written ${DIRECTIVE}`;
  return /^#PBS\s/.test(line) ? "only Slurm's own are read" : undefined;
}

/** The `#PBS` lines without which a script would compute something else, and the option that says the same. */
const DECISIVE_PBS: Record<string, RegExp> = {
  array: /^#PBS\s(.*\s)?-[tJ]/,
  dependency: /^#PBS\s.*\bdepend=/,
  export: /^#PBS\s(.*\s)?-v/,
};

function headerOf(lines: string[]): string[] {
  const firstCommand = lines.findIndex((line) => /^\s*[^#\s]/.test(line));
  return firstCommand < 0 ? lines : lines.slice(0, firstCommand);
}

/** Slurm obeys `#PBS` lines and Berth does not, so one that matters needs its counterpart among `options`. */
export function refuseDecisivePbs(script: string, source: Source, options: Options): void {
  if (options.has("ignore-pbs")) return;
  const header = headerOf(script.split("\n"));
  for (const [name, pattern] of Object.entries(DECISIVE_PBS)) {
    const index = header.findIndex((line) => pattern.test(line));
    if (index >= 0 && !options.has(name))
      source.fail(index + 1, `not supported: this #PBS line; say it with --${name}, or add --ignore-pbs`);
  }
}

/** A script's directives, overridden by the submitter's `SBATCH_` variables. */
export function readDirectives(
  script: string,
  source: Source,
  env: Readonly<Record<string, string | undefined>>,
): Options {
  const options = new Options(SBATCH);
  const lines = script.split("\n");
  const header = headerOf(lines);
  for (const [index, line] of header.entries()) {
    const reason = whyIgnored(line);
    if (line.startsWith(DIRECTIVE)) readDirective(line.slice(DIRECTIVE.length), options, originAt(source, index + 1));
    else if (reason) source.warn(index + 1, `this directive is ignored: ${reason}`);
  }

  const [late, ...later] = lines.flatMap((line, index) =>
    index >= header.length && /^\s*#SBATCH/.test(line) ? index + 1 : [],
  );
  if (late) {
    const subject = later.length > 0 ? `this directive and ${later.length} more are` : "this directive is";
    source.warn(late, `${subject} ignored: directives end at the first command, on line ${header.length + 1}`);
  }

  for (const [suffix, name] of Object.entries(SBATCH_VARIABLES)) {
    const value = env[`SBATCH_${suffix}`];
    const origin: Origin = { ...originAt(source, 1), locate: (message) => `SBATCH_${suffix}: ${message}` };
    if (value) options.parse([`--${name}=${value}`], origin);
  }
  return options;
}

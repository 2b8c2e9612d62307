import { A_PATH, AN_ARGUMENT, type Bound, expandWithin } from "../base/expansion.ts";
import type { Parameters, Point } from "./sweep.ts";

/** What the placeholders of one task stand for. */
export interface Placeholders {
  /** The task's line, or its index. */
  item: string;
  /** Its place in the job, counted from 1. */
  sequence: number;
  parameters?: Parameters | undefined;
  /** The job's variables, among which are a workflow's values. */
  env?: Record<string, string>;
}

const PLACEHOLDER = /\{(?:\.|\/|\/\/|\/\.|#)?\}/g;
const PERCENT = /%[jaNx%]/;

/** Only a job with parameters has names in braces, and so a need to double them. A shell's `${NAME}` is left alone. */
const NAMED = /\{\{[^{}]*\}\}|(?<!\$)\{[^{}]*\}/g;
const LIKE_A_NAME = /^ *[\p{L}_][\p{L}\p{N}_ .-]*$/u;

/**
 * How a workflow's value stands in an array's command: written out there, its own braces would be expanded. It is not
 * the shell's `${NAME}`, which scripts use so that the value is never code.
 */
const WORKFLOW_VALUE = /\{\$(WORKFLOW_VALUE_\d+)\}/;

const IN_ARGUMENT = {
  plain: new RegExp(`${WORKFLOW_VALUE.source}|${PLACEHOLDER.source}`, "g"),
  named: new RegExp(`${WORKFLOW_VALUE.source}|${NAMED.source}`, "g"),
};

const IN_OUTPUT = {
  plain: new RegExp(`${PLACEHOLDER.source}|${PERCENT.source}`, "g"),
  named: new RegExp(`${NAMED.source}|${PERCENT.source}`, "g"),
};

const SHELL = /(?:^|\/)(?:a|ba|da|k|z)?sh$/;

/** The script of `sh -c SCRIPT`, also behind a wrapper such as `nice`. Empty if there is none. */
export function shellScript(command: readonly string[]): string {
  const shell = command.findIndex((word) => SHELL.test(word));
  const flag = command.findIndex((word, position) => position > shell && /^-[a-z]*c[a-z]*$/.test(word));
  if (shell === -1 || flag === -1) return "";
  const isScript = (word: string, position: number): boolean =>
    position > flag && !/^[-+]/.test(word) && !/^[-+][a-zA-Z]*[oO][a-z]*$/.test(command[position - 1] as string);
  return command.find(isScript) ?? "";
}

export function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) >= 0;
}

export function placeholdersAt({ item, parameters }: Point, index: number, position: number): Placeholders {
  return { item: item ?? String(index), sequence: position + 1, parameters };
}

function isBuiltIn(braced: string): boolean {
  return braced.replace(PLACEHOLDER, "") === "";
}

/** The first thing in these texts that is written like a placeholder, and stands for nothing. */
export function unknownPlaceholder(texts: string[], names: string[], hasItem: boolean): string | undefined {
  const isUnknown = (braced: string): boolean => {
    const name = braced.slice(1, -1);
    return !names.includes(name) && (isBuiltIn(braced) ? !hasItem && name !== "#" : LIKE_A_NAME.test(name));
  };
  return texts.flatMap((text) => text.match(NAMED) ?? []).find(isUnknown);
}

/** The first of these parameters that a text refers to. */
export function parameterIn(text: string, names: string[]): string | undefined {
  return (text.match(NAMED) ?? []).map((braced) => braced.slice(1, -1)).find((name) => names.includes(name));
}

/** Replaces `{NAME}`, `{}`, `{.}`, `{/}`, `{//}`, `{/.}` and `{#}` in one pass, so that an item's own braces stay as they are. */
export function expandPlaceholders(text: string, values: Placeholders, bound: Bound = AN_ARGUMENT): string {
  const pattern = values.parameters ? IN_ARGUMENT.named : IN_ARGUMENT.plain;
  return expandWithin(bound, text, pattern, (placeholder, variable?: string) =>
    variable ? (values.env?.[variable] ?? placeholder) : expansion(placeholder, values),
  );
}

export interface OutputNames {
  job: number;
  jobName: string;
  index: number;
  node: string;
}

/** Expands an `--output` pattern. `values` is null for a job whose braces are plain text. */
export function expandOutputPattern(pattern: string, names: OutputNames, values: Placeholders | null): string {
  const percents: Record<string, string> = {
    "%j": String(names.job),
    "%a": String(names.index),
    "%N": names.node,
    "%x": names.jobName.replaceAll("/", "_"),
    "%%": "%",
  };
  return expandWithin(
    A_PATH,
    pattern,
    values?.parameters ? IN_OUTPUT.named : IN_OUTPUT.plain,
    (match) => percents[match] ?? (values ? expansion(match, values) : match),
  );
}

/** Taking an item apart may read all of it and yield nothing, so that no bound on the result would limit the work. */
const LONG_ITEM = 256;
const partsOfLongItems = new WeakMap<Placeholders, Map<string, string>>();

function expansion(placeholder: string, values: Placeholders): string {
  if (values.item.length <= LONG_ITEM) return meaningOf(placeholder, values);
  const parts = partsOfLongItems.get(values) ?? new Map<string, string>();
  const part = parts.get(placeholder) ?? meaningOf(placeholder, values);
  partsOfLongItems.set(values, parts.set(placeholder, part));
  return part;
}

function meaningOf(placeholder: string, { item, sequence, parameters = {} }: Placeholders): string {
  const inner = placeholder.slice(1, -1);
  if (Object.hasOwn(parameters, inner)) return parameters[inner] as string;
  switch (placeholder) {
    case "{}":
      return item;
    case "{.}":
      return withoutExtension(item);
    case "{/}":
      return baseName(item);
    case "{//}":
      return directoryName(item);
    case "{/.}":
      return withoutExtension(baseName(item));
    case "{#}":
      return String(sequence);
    default:
      return isDoubled(inner, parameters) ? inner : placeholder;
  }
}

/** Whether the braces were doubled to keep this from being read as a placeholder. */
function isDoubled(inner: string, parameters: Parameters): boolean {
  const name = inner.slice(1, -1);
  return inner.startsWith("{") && (isBuiltIn(inner) || LIKE_A_NAME.test(name) || Object.hasOwn(parameters, name));
}

function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function withoutExtension(path: string): string {
  const dot = path.lastIndexOf(".");
  return dot > path.lastIndexOf("/") ? path.slice(0, dot) : path;
}

function directoryName(path: string): string {
  const trimmed = withoutFinalSlashes(path);
  const parent = withoutFinalSlashes(trimmed.slice(0, trimmed.lastIndexOf("/") + 1));
  return parent || (path.startsWith("/") ? "/" : ".");
}

function withoutFinalSlashes(path: string): string {
  let end = path.length;
  while (path[end - 1] === "/") end--;
  return path.slice(0, end);
}

/** What the placeholders of one task stand for. */
export interface Placeholders {
  /** The task's line, or its index. */
  item: string;
  /** Its place in the job, counted from 1. */
  sequence: number;
}

const PLACEHOLDER = /\{(?:\.|\/|\/\/|\/\.|#)?\}/g;
const PLACEHOLDER_OR_PERCENT = new RegExp(`${PLACEHOLDER.source}|%[jaNx%]`, "g");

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

/** Replaces `{}`, `{.}`, `{/}`, `{//}`, `{/.}` and `{#}` in one pass, so that an item's own braces stay as they are. */
export function expandPlaceholders(text: string, values: Placeholders): string {
  return text.replace(PLACEHOLDER, (placeholder) => expansion(placeholder, values));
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
  return pattern.replace(
    PLACEHOLDER_OR_PERCENT,
    (match) => percents[match] ?? (values ? expansion(match, values) : match),
  );
}

function expansion(placeholder: string, { item, sequence }: Placeholders): string {
  switch (placeholder) {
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
      return item;
  }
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

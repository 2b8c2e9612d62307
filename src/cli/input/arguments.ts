import { existsSync, readFileSync } from "node:fs";
import { hasRawBytes, textOfBytes } from "../../model/base/raw-text.ts";
import { InputError } from "../../model/base/refusal.ts";

/** Node replaces the bytes of its arguments and variables that are not UTF-8, which would hand a task different ones. */

const REPLACEMENT = "\uFFFD";

/** The kernel's own copy of `decoded`, if Node may have changed them. */
function originalsOf(decoded: (string | undefined)[], file: string): Buffer[] {
  if (!decoded.some((text) => text?.includes(REPLACEMENT)) || !existsSync(file)) return [];
  const entries = readFileSync(file, "latin1").split("\0").slice(0, -1);
  return entries.map((entry) => Buffer.from(entry, "latin1"));
}

/** `command` is some of this process's arguments, in their order. */
export function asTyped(command: string[]): string[] {
  const others = originalsOf(process.argv, "/proc/self/cmdline");
  const restore = (word: string): string => {
    const at = others.findLastIndex((bytes) => bytes.toString() === word);
    return at < 0 ? word : textOfBytes(others.splice(at, 1)[0] as Buffer);
  };
  const typed = command.toReversed().map(restore).reverse();
  const odd = others.map(textOfBytes).find(hasRawBytes);
  if (odd) throw new InputError(`${JSON.stringify(odd)} is not UTF-8, which only the command's own words may be`);
  return typed;
}

/** This process's variables, with each value as it was set. */
export function ownVariables(): NodeJS.ProcessEnv {
  const variables = { ...process.env };
  for (const entry of originalsOf(Object.values(variables), "/proc/self/environ")) {
    const at = entry.indexOf("=");
    const [name, value] = [entry.toString("utf8", 0, at), entry.subarray(at + 1)];
    if (variables[name] === value.toString()) variables[name] = textOfBytes(value);
  }
  return variables;
}

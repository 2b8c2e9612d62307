import { existsSync, readFileSync } from "node:fs";
import { hasRawBytes, textOfBytes } from "../../model/raw-text.ts";
import { InputError } from "../../model/refusal.ts";

const OWN_ARGUMENTS = "/proc/self/cmdline";

/** Node replaces bytes that are not UTF-8, which would hand the task a different argument. `command` ends the line. */
export function asTyped(command: string[]): string[] {
  if (!process.argv.some((word) => word.includes("\uFFFD")) || !existsSync(OWN_ARGUMENTS)) return command;
  const words = textOfBytes(readFileSync(OWN_ARGUMENTS)).split("\0").slice(0, -1);
  const typed = words.splice(words.length - command.length);
  const odd = words.find(hasRawBytes);
  if (odd) throw new InputError(`${JSON.stringify(odd)} is not UTF-8, which only the command's own words may be`);
  return typed;
}

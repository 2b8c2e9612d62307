import { isUtf8 } from "node:buffer";
import { LIMITS } from "../../model/limits.ts";
import { InputError } from "../../model/refusal.ts";
import { inputName, readInput } from "../disk.ts";

const NEWLINE = 0x0a;

export async function readItems(path: string): Promise<string[]> {
  return parseItems(await readInput(path, LIMITS.itemListBytes), inputName(path));
}

/** Each line that is not blank, exactly as it is written. Guessing at other bytes would name the wrong file. */
export function parseItems(bytes: Buffer, name: string): string[] {
  if (!isUtf8(bytes) || bytes.includes(0)) throw badLine(bytes, name);
  const text = bytes.toString().replace(/^\uFEFF/, "");
  const items: string[] = [];
  for (let start = 0; start < text.length; ) {
    const found = text.indexOf("\n", start);
    const end = found === -1 ? text.length : found;
    const line = text.slice(start, text[end - 1] === "\r" ? end - 1 : end);
    start = end + 1;
    if (line.trim() !== "" && items.push(line) > LIMITS.tasksPerJob) {
      throw new InputError(`${name} has more than ${LIMITS.tasksPerJob} lines, the limit for one job; split it`);
    }
  }
  if (items.length === 0) throw new InputError(`${name} has no lines, so there is nothing to run`);
  return items;
}

function badLine(bytes: Buffer, name: string): InputError {
  for (let start = 0, number = 1; ; number++) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    const line = bytes.subarray(start, end);
    if (!isUtf8(line)) return new InputError(`${name}:${number}: this line is not UTF-8; convert it, as with iconv`);
    if (line.includes(0)) return new InputError(`${name}:${number}: this line has a NUL, which no argument can hold`);
    start = end;
  }
}

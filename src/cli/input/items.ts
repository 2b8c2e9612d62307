import { LIMITS } from "../../model/base/limits.ts";
import { textOfBytes } from "../../model/base/raw-text.ts";
import { InputError } from "../../model/base/refusal.ts";
import { decodeVerbatim } from "../../text/decode.ts";

function textOfLines(bytes: Buffer, name: string): string {
  const text = decodeVerbatim(bytes, name, ". For a list from find -print0, add -0");
  // Spreadsheets on a Mac can end lines in a carriage return alone.
  return text.includes("\n") ? text : text.replaceAll("\r", "\n");
}

/** Each line that is not blank, or each piece between NULs that is not empty, exactly as it is written. */
export function parseItems(bytes: Buffer, name: string, endsInNul = false): string[] {
  const text = endsInNul ? textOfBytes(bytes) : textOfLines(bytes, name);
  const noun = endsInNul ? "items" : "lines";
  const items: string[] = [];
  for (let start = 0; start < text.length; ) {
    const found = text.indexOf(endsInNul ? "\0" : "\n", start);
    const end = found === -1 ? text.length : found;
    const item = text.slice(start, !endsInNul && text[end - 1] === "\r" ? end - 1 : end);
    start = end + 1;
    if ((endsInNul ? item : item.trim()) !== "" && items.push(item) > LIMITS.tasksPerJob) {
      throw new InputError(`${name} has more than ${LIMITS.tasksPerJob} ${noun}, the limit for one job; split it`);
    }
  }
  if (items.length === 0) throw new InputError(`${name} has no ${noun}, so there is nothing to run`);
  return items;
}

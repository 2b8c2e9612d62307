import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { textOfBytes } from "../model/base/raw-text.ts";
import { InputError } from "../model/base/refusal.ts";

/**
 * The one place where a user's file becomes text. It is the Encoding Standard's "decode": UTF-8, unless a byte-order
 * mark declares UTF-16. Nothing is guessed, so any other file is refused with its `name` and the line at fault.
 */

const NUL_PROBLEM = "has a NUL, so this is not a text file, or is UTF-16 without a byte-order mark; save it as UTF-8";
const INVALID_PROBLEM = "is not valid UTF-8 or UTF-16; if the file is in Windows-1252 or Latin-1, save it as UTF-8";

function refuse(character: string, text: string, name: string, problem: string): void {
  const at = text.indexOf(character);
  if (at >= 0) throw new InputError(`${name}:${text.slice(0, at).split(/\r\n?|\n/).length}: this line ${problem}`);
}

function decode(bytes: Uint8Array, name: string): string {
  const text = legacyHookDecode(bytes);
  refuse("\0", text, name, NUL_PROBLEM);
  // The decoder puts U+FFFD for what it cannot read. In valid UTF-8 that character is the file's own.
  if (!isUtf8(bytes)) refuse("\ufffd", text, name, INVALID_PROBLEM);
  return text;
}

/** A document, a table or a token. Every line of the result ends in a line feed alone. */
export function decodeText(bytes: Uint8Array, name: string): string {
  return decode(bytes, name).replace(/\r\n?/g, "\n");
}

/**
 * A script, or a list of arguments or file names. These are bytes, which are passed on as they are. Only a file that
 * declares itself to be text, with a byte-order mark, is decoded.
 */
export function decodeVerbatim(bytes: Uint8Array, name: string, nulAdvice = ""): string {
  if (getBOMEncoding(bytes)) return decode(bytes, name);
  const text = textOfBytes(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  refuse("\0", text, name, NUL_PROBLEM + nulAdvice);
  return text;
}

/** A carriage return that ends no line is kept, since a command may remove those from a file. */
export function decodeScript(bytes: Uint8Array, name: string): string {
  const text = decodeVerbatim(bytes, name);
  return text.replaceAll(text.includes("\n") ? "\r\n" : "\r", "\n");
}

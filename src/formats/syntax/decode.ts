import { textOfBytes } from "../../model/base/raw-text.ts";
import type { Source } from "./source.ts";

/** Without a byte-order mark, UTF-16 shows in the zero byte of its first character, which is ASCII. */
export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}

function lineOf(text: string, character: string): number {
  return text.slice(0, text.indexOf(character)).split(/\r\n?|\n/).length;
}

/** UTF-8 or UTF-16 as text, without a byte-order mark and with every line ending in a line feed alone. */
export function decodeText(bytes: Uint8Array, source: Source): string {
  const text = new TextDecoder(encodingOf(bytes)).decode(bytes);
  if (text.includes("\0")) source.fail(lineOf(text, "\0"), "this is not a text file");
  return text.replace(/\r\n?/g, "\n");
}

/** For files whose text is passed on, where a replacement character would change a command. */
export function decodeExactly(bytes: Uint8Array, source: Source): string {
  const text = decodeText(bytes, source);
  const encoding = encodingOf(bytes);
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    source.fail(lineOf(text, "\ufffd"), `this line is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
  return text;
}

/**
 * A script keeps its bytes, so one in an encoding such as Latin-1 runs as it is. A carriage return that ends no line is
 * meant too, as in a command that removes them from a file.
 */
export function decodeScript(bytes: Uint8Array, source: Source): string {
  const encoding = encodingOf(bytes);
  const refuseNonText = encoding === "utf-8" ? decodeText : decodeExactly;
  refuseNonText(bytes, source);
  const text =
    encoding === "utf-8"
      ? textOfBytes(Buffer.from(bytes)).replace(/^\uFEFF/, "")
      : new TextDecoder(encoding).decode(bytes);
  return text.replaceAll(text.includes("\n") ? "\r\n" : "\r", "\n");
}

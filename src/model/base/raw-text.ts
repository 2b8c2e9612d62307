import { isUtf8 } from "node:buffer";

/**
 * File names are bytes, and JSON has only text. As in Python (PEP 383), a byte that is not part of any UTF-8 character
 * travels as the lone surrogate U+DC00 plus its value, which no real text has and which JSON spells out.
 */

const ESCAPE_BASE = 0xdc00;
const RAW_BYTE = /([\udc80-\udcff])/u;

export function hasRawBytes(text: string): boolean {
  return !text.isWellFormed() && RAW_BYTE.test(text);
}

export function textOfBytes(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let text = "";
  let from = 0;
  for (let at = 0; at < bytes.length; ) {
    const lead = bytes[at] as number;
    const length = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (length === 1 || isUtf8(bytes.subarray(at, at + length))) at += length;
    else {
      text += bytes.toString("utf8", from, at) + String.fromCharCode(ESCAPE_BASE + lead);
      from = ++at;
    }
  }
  return text + bytes.toString("utf8", from);
}

/** For the system and for streams, which take text as it is where it has no raw bytes. */
export function forSystem(text: string): string | Buffer {
  if (!hasRawBytes(text)) return text;
  const pieces = text.split(RAW_BYTE);
  return Buffer.concat(
    pieces.map((piece, at) => (at % 2 === 0 ? Buffer.from(piece) : Buffer.of(piece.charCodeAt(0) - ESCAPE_BASE))),
  );
}

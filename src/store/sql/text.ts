/**
 * Neither database keeps a NUL or a lone surrogate in a text column, so there they become U+0001 and four hexadecimal
 * digits, as does U+0001 itself. Records need none of this: JSON escapes all three.
 */

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is escaped.
const UNSTORABLE = /[\u0000\u0001\p{Cs}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it marks an escape.
const ESCAPED = /\u0001([0-9a-f]{4})/g;

export function toStored(text: string): string {
  return text.replace(UNSTORABLE, (unit) => `\u0001${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function fromStored(text: string): string {
  return text.replace(ESCAPED, (_, digits) => String.fromCharCode(Number.parseInt(digits, 16)));
}

import { describe, expect, test } from "vitest";
import { decodeScript, decodeText } from "../../src/text/decode.ts";
import { READERS } from "./readers.ts";

type Variant = [name: string, encode: (text: string) => Buffer];

const crlf = (text: string) => text.replaceAll("\n", "\r\n");
const utf16 = (text: string) => Buffer.from(text, "utf16le");
const utf32 = (text: string) => Buffer.from(Uint32Array.from(text, (letter) => letter.codePointAt(0)!).buffer);

const READ: Variant[] = [
  ["UTF-8", (text) => Buffer.from(text)],
  ["UTF-8 with a mark", (text) => Buffer.from(`\ufeff${text}`)],
  ["CRLF", (text) => Buffer.from(crlf(text))],
  ["CR alone", (text) => Buffer.from(text.replaceAll("\n", "\r"))],
  ["UTF-16LE with CRLF", (text) => utf16(`\ufeff${crlf(text)}`)],
  ["UTF-16BE", (text) => utf16(`\ufeff${text}`).swap16()],
];

const REFUSED: Variant[] = [
  ["UTF-16LE without a mark", utf16],
  ["UTF-16BE without a mark", (text) => utf16(text).swap16()],
  ["UTF-16 that is cut short", (text) => utf16(`\ufeff${text}`).subarray(0, -1)],
  ["UTF-16 with half a pair", (text) => utf16(`\ufeff${text}\ud83d`)],
  ["UTF-8 with UTF-16 appended", (text) => Buffer.concat([Buffer.from(text), utf16("more\r\n")])],
  ["UTF-32", (text) => utf32(`\ufeff${text}`)],
  ["Latin-1 after UTF-8's mark", (text) => Buffer.from(`\xef\xbb\xbf${text}`, "latin1")],
];

describe.each(Object.entries(READERS))("a %s", (_, { sample, read, expected, ofLatin1 }) => {
  const reading = async (bytes: Buffer) => read(bytes);

  test.each(READ)("in %s is read", async (_, encode) => {
    expect(await reading(encode(sample))).toEqual(expected);
  });

  test.each(REFUSED)("in %s is refused, with its line and the encodings", async (_, encode) => {
    await expect(reading(encode(sample))).rejects.toThrow(/:\d+: this line .*UTF-16.*save it as UTF-8/);
  });

  test(`in Latin-1 ${ofLatin1 ? "keeps its bytes" : "is refused"}`, async () => {
    const result = reading(Buffer.from(sample, "latin1"));
    if (ofLatin1) expect(await result).toEqual(ofLatin1);
    else await expect(result).rejects.toThrow(/:2: this line is not valid UTF-8.*Windows-1252 or Latin-1/);
  });
});

test("a replacement character that a UTF-8 file really has is kept", () => {
  expect(decodeText(Buffer.from("a\ufffd😀"), "file")).toBe("a\ufffd😀");
});

test("a script keeps a carriage return that ends no line", () => {
  expect(decodeScript(Buffer.from("tr -d '\r'\r\n"), "file")).toBe("tr -d '\r'\n");
});

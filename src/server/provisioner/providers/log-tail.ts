import type { FileHandle } from "node:fs/promises";

const READ_BYTES = 8192;
const QUOTED = { lines: 5, characters: 500 };

export async function readTail(file: FileHandle, maxBytes: number): Promise<string> {
  const { size } = await file.stat();
  const length = Math.min(size, maxBytes);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, size - length);
  return buffer.toString("utf8", 0, bytesRead);
}

/** A colon and the end of a log on one line, or nothing. Everyone may read it, and `set -x` would have shown a token. */
export async function quoteLogTail(log: FileHandle): Promise<string> {
  const lines = (await readTail(log, READ_BYTES))
    .replace(/[\w-]{43}\.[\w-]{43}/g, "…")
    .split(/[\r\n]+/)
    .map((line) => line.replace(/[\s\p{Cc}]+/gu, " ").trim())
    .filter(Boolean);
  const text = [...lines.slice(-QUOTED.lines).join(" ")].slice(-QUOTED.characters).join("");
  return text && `: ${text}`;
}

import { createReadStream } from "node:fs";
import { formatSize } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import { systemReason } from "../../platform/os/files.ts";
import { standardInput } from "../terminal/standard-streams.ts";

export function inputName(path: string): string {
  return path === "-" ? "standard input" : path;
}

/** A file, or standard input for `-`. Reading stops at the limit, since a pipe or a device may never end. */
export async function readInput(path: string, limitBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of path === "-" ? standardInput() : createReadStream(path)) {
      bytes += chunk.length;
      if (bytes > limitBytes) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new InputError(`cannot read ${inputName(path)}: ${systemReason(error)}`);
  }
  if (bytes <= limitBytes) return Buffer.concat(chunks);
  throw new InputError(`${inputName(path)} is larger than the limit of ${formatSize(limitBytes)}`);
}

export async function readTextInput(path: string, limitBytes: number): Promise<string> {
  const { decodeText } = await import("../../text/decode.ts");
  return decodeText(await readInput(path, limitBytes), inputName(path));
}

import { open } from "node:fs/promises";
import { damaged } from "./damage.ts";

/** The start of a database's first page: https://www.sqlite.org/fileformat2.html#the_database_header */

/** "Brth". */
export const APPLICATION_ID = 0x42727468;

const HEADER_BYTES = 100;
const OFFSET = { pageSize: 16, userVersion: 60, applicationId: 68 };

export function commitIn(firstPage: Buffer): number {
  return firstPage.readInt32BE(OFFSET.userVersion);
}

/** What the main file says of itself, without its log. */
export async function readHeader(path: string): Promise<{ pageBytes: number; commit: number }> {
  const file = await open(path, "r");
  const { buffer, bytesRead } = await file.read(Buffer.alloc(HEADER_BYTES)).finally(() => file.close());
  if (bytesRead === 0) throw damaged(path, "it is empty");
  const size = buffer.readUInt16BE(OFFSET.pageSize);
  const pageBytes = size === 1 ? 65_536 : size;
  const isPageSize = pageBytes >= 512 && Number.isInteger(Math.log2(pageBytes));
  if (buffer.readUInt32BE(OFFSET.applicationId) !== APPLICATION_ID || !isPageSize)
    throw damaged(path, "it is not a Berth database");
  return { pageBytes, commit: commitIn(buffer) };
}

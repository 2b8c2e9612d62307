import type { IncomingMessage } from "node:http";
import { HttpRefusal } from "./errors.ts";

export function tooLarge(limit: string): HttpRefusal {
  return new HttpRefusal("too_large", `the request is larger than the limit of ${limit}`);
}

/** A short body comes with its headers, and can then be read at once, without listeners or a timeout. */
export function hasWholeBody({ headers, readableLength, destroyed }: IncomingMessage): boolean {
  return readableLength > 0 && readableLength === Number(headers["content-length"]) && !destroyed;
}

/** A body as it arrives. The rest of a refused one is read and dropped, so that its sender sees the refusal. */
export async function* piecesOf(body: IncomingMessage, limitBytes: number, limit: string): AsyncGenerator<Buffer> {
  const declared = Number(body.headers["content-length"]);
  if (declared > limitBytes) throw tooLarge(limit);
  let bytes = 0;
  try {
    for await (const piece of body.iterator({ destroyOnReturn: false })) {
      bytes += piece.length;
      if (bytes > limitBytes) break;
      yield piece;
    }
  } catch {
    throw new HttpRefusal("invalid", "the request was cut short");
  } finally {
    body.resume();
  }
  if (bytes > limitBytes) throw tooLarge(limit);
}

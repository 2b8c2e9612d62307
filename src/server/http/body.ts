import type { IncomingMessage } from "node:http";
import { HttpRefusal } from "./errors.ts";

export function tooLarge(limit: string): HttpRefusal {
  return new HttpRefusal("too_large", `the request is larger than the limit of ${limit}`);
}

/** A body as it arrives. The rest of a refused one is read and dropped, so that its sender sees the refusal. */
export async function* piecesOf(body: IncomingMessage, limitBytes: number, limit: string): AsyncGenerator<Buffer> {
  const declared = Number(body.headers["content-length"]);
  if (declared > limitBytes) throw tooLarge(limit);
  let bytes = 0;
  try {
    // A short body comes with its headers, and then needs none of the listeners that a stream's iterator sets up.
    const isAllHere = declared > 0 && body.readableLength === declared && !body.destroyed;
    for await (const piece of isAllHere ? [body.read()] : body.iterator({ destroyOnReturn: false })) {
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

import { readFileSync } from "node:fs";
import { InputError } from "../../model/base/refusal.ts";
import { decodeText } from "../../text/decode.ts";
import { describeError } from "../errors.ts";
import { parseToken } from "./tokens.ts";

export function readToken(path: string, wanted: "join" | "bridge"): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new InputError(`cannot read the token file ${path}: ${describeError(error)}`);
  }
  const token = decodeText(bytes, path).trim();
  const kind = parseToken(token)?.kind;
  if (kind === wanted) return token;
  const content = kind ? `a ${kind} token` : "no token";
  const who = wanted === "join" ? "an agent" : "berth kube";
  throw new InputError(`${path} holds ${content}; ${who} needs ${wanted}.token, from the server's data directory`);
}

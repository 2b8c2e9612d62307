import { hash } from "node:crypto";
import type { Hash } from "../model/base/ids.ts";

export function sha256(data: string | Uint8Array): Hash {
  return hash("sha256", data, "hex");
}

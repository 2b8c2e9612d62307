import { InputError } from "../base/refusal.ts";
import type { PortMapping } from "./session-spec.ts";

const LAST_PORT = 65_535;

/** `PORT` or `LOCAL:REMOTE`, where a local port of `*` or 0 is any that is free. */
export function parsePortMapping(text: string): PortMapping {
  const [, local, remote = "0"] = /^(?:(\*|\d{1,5}):)?(\d{1,5})$/.exec(text) ?? [];
  const mapping = { local: local === "*" ? 0 : Number(local ?? remote), remote: Number(remote) };
  if (mapping.remote >= 1 && mapping.remote <= LAST_PORT && mapping.local <= LAST_PORT) return mapping;
  throw new InputError(`${JSON.stringify(text)} is not a port; write one like 8888, or LOCAL:REMOTE like 9000:8888`);
}

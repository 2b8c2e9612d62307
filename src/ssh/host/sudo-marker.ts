import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { type Layout, sudoMarker } from "../protocol/layout.ts";

export function markSudo({ name }: Layout): void {
  const marker = sudoMarker(name);
  // Whatever sudo's umask is, the login must see the file.
  if (makeDirectorySync(dirname(marker))) chmodSync(dirname(marker), 0o755);
  writeFileSync(marker, "");
}

/** The login's own agent has the same name, and must leave root's marker alone. */
export function unmarkSudo({ name }: Layout): void {
  if (process.getuid?.() === 0) rmSync(sudoMarker(name), { force: true });
}

import { join } from "shlex";
import type { Layout } from "../protocol/layout.ts";
import { run } from "./programs.ts";

/** Replaces the agent's line, and keeps every other as it is. A table that cannot be read is not written. */
function rewrite({ name }: Layout, ours: string[]): boolean {
  const listed = run("crontab", ["-l"]);
  if (!listed.ok && !/no crontab|no such file/i.test(listed.stderr)) return false;
  const lines = listed.stdout === "" ? [] : listed.stdout.replace(/\n$/, "").split("\n");
  const table = [...lines.filter((line) => !line.includes(`/${name}/`)), ...ours];
  return run("crontab", ["-"], table.map((line) => `${line}\n`).join("")).ok;
}

/** False if the host has no cron, or this account may not use it. */
export function addToCron(layout: Layout): boolean {
  // To cron, a bare % ends the command.
  const command = join(["sh", layout.supervise]).replaceAll("%", "\\%");
  return rewrite(layout, [`@reboot ${command} >/dev/null 2>&1`]);
}

export function removeFromCron(layout: Layout): void {
  rewrite(layout, []);
}

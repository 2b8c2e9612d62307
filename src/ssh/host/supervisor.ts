import { spawn } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { join } from "shlex";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import { stop } from "../../platform/os/process.ts";
import { type Layout, sudoMarker } from "../protocol/layout.ts";
import { findDaemon } from "./processes.ts";
import { run } from "./programs.ts";
import { superviseScript } from "./scripts.ts";
import { removeUnit, startUnit } from "./systemd.ts";

type Starter = "systemd" | "cron";

/** Replaces the agent's line, and keeps every other as it is. A table that cannot be read is not written. */
function rewriteCrontab({ name }: Layout, ours: string[]): boolean {
  const listed = run("crontab", ["-l"]);
  if (!listed.ok && !/no crontab|no such file/i.test(listed.stderr)) return false;
  const lines = listed.stdout === "" ? [] : listed.stdout.replace(/\n$/, "").split("\n");
  const table = [...lines.filter((line) => !line.includes(`/${name}/`)), ...ours];
  return run("crontab", ["-"], table.map((line) => `${line}\n`).join("")).ok;
}

/** False if the host has no cron, or this account may not use it. */
function addToCron(layout: Layout): boolean {
  // To cron, a bare % ends the command.
  const command = join(["sh", layout.supervise]).replaceAll("%", "\\%");
  return rewriteCrontab(layout, [`@reboot ${command} >/dev/null 2>&1`]);
}

function starterOf(layout: Layout): Starter | undefined {
  return readIfThere(layout.starter) as Starter | undefined;
}

function unregister(layout: Layout): void {
  const starter = starterOf(layout);
  if (starter === "systemd") removeUnit(layout);
  if (starter === "cron") rewriteCrontab(layout, []);
  rmSync(layout.starter, { force: true });
}

/** Has the supervisor run, now and after a reboot. False if nothing on this host can see to the second. */
export function ensureSupervisor(layout: Layout): boolean {
  if (!findDaemon(layout.directory, "supervise")) {
    unregister(layout);
    writePrivately(layout.supervise, superviseScript(layout));
    if (startUnit(layout)) writePrivately(layout.starter, "systemd");
    else spawn("/bin/sh", [layout.supervise], { cwd: "/", detached: true, stdio: "ignore" }).unref();
  }
  if (!starterOf(layout) && addToCron(layout)) writePrivately(layout.starter, "cron");
  return starterOf(layout) !== undefined;
}

/** Stops the agent for good. Its launcher and tasks are left. */
export async function withdraw(layout: Layout): Promise<void> {
  // Without this script the supervisor ends by itself, which it must do if it is the caller.
  rmSync(layout.agent, { force: true });
  unregister(layout);
  unmarkSudo(layout);
  await suspend(layout);
}

/** Stops the agent until the next boot, or `ensureSupervisor`. */
export async function suspend(layout: Layout): Promise<void> {
  const supervisor = findDaemon(layout.directory, "supervise");
  if (supervisor?.pid !== process.ppid) await stop(supervisor);
  await stop(findDaemon(layout.directory, "agent"));
}

export function markSudo({ name }: Layout): void {
  const marker = sudoMarker(name);
  // Whatever sudo's umask is, the login must see the file.
  if (makeDirectorySync(dirname(marker))) chmodSync(dirname(marker), 0o755);
  writeFileSync(marker, "");
}

/** The login's own agent has the same name, and must leave root's marker alone. */
function unmarkSudo({ name }: Layout): void {
  if (process.getuid?.() === 0) rmSync(sudoMarker(name), { force: true });
}

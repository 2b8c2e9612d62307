import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import { stop } from "../../platform/os/process.ts";
import type { Layout } from "../protocol/layout.ts";
import { addToCron, removeFromCron } from "./cron.ts";
import { findDaemon } from "./daemons.ts";
import { superviseScript } from "./scripts.ts";
import { unmarkSudo } from "./sudo-marker.ts";
import { removeUnit, startUnit } from "./systemd.ts";

type Starter = "systemd" | "cron";

function starterOf(layout: Layout): Starter | undefined {
  return readIfThere(layout.starter) as Starter | undefined;
}

function unregister(layout: Layout): void {
  const starter = starterOf(layout);
  if (starter === "systemd") removeUnit(layout);
  if (starter === "cron") removeFromCron(layout);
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

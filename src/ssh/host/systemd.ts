import { rmSync, writeFileSync } from "node:fs";
import { homedir, hostname, userInfo } from "node:os";
import { dirname, join } from "node:path";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere } from "../../platform/os/files.ts";
import type { Layout } from "../protocol/layout.ts";
import { type RunResult, run } from "./programs.ts";

/** root gets a unit of the system's; any other account, one of its own manager's. */
const isRoot = (): boolean => process.getuid?.() === 0;

function systemctl(...args: string[]): RunResult {
  return run("systemctl", isRoot() ? args : ["--user", ...args]);
}

function unitOf({ name }: Layout): { unit: string; path: string } {
  const unit = `berth-${name}.service`;
  return { unit, path: join(isRoot() ? "/etc/systemd/system" : join(homedir(), ".config/systemd/user"), unit) };
}

function unitText({ supervise }: Layout): string {
  const script = supervise.replace(/["\\]/g, "\\$&").replace(/[%$]/g, "$&$&");
  return `[Unit]
Description=Berth agent
RequiresMountsFor="${supervise.replaceAll("%", "%%")}"
# Hosts that share a home share its units too.
ConditionHost=${readIfThere("/etc/machine-id")?.trim() || hostname()}

[Service]
ExecStart=/bin/sh "${script}" systemd
Restart=on-failure
RestartSec=2
# Tasks outlive their agent, and one that runs out of memory takes no other with it.
KillMode=process
OOMPolicy=continue
Delegate=cpu memory
TasksMax=infinity

[Install]
WantedBy=${isRoot() ? "multi-user.target" : "default.target"}
`;
}

/** Without lingering, an account's manager ends with its last login and is not started at boot. */
function lingers(): boolean {
  const account = String(userInfo().uid);
  const isOn = run("loginctl", ["show-user", account, "--property=Linger"]).stdout.includes("Linger=yes");
  return isOn || run("loginctl", ["--no-ask-password", "enable-linger", account]).ok;
}

/** Starts the supervisor now and at each boot. False, with nothing left behind, where systemd cannot do that. */
export function startUnit(layout: Layout): boolean {
  const isManaged = /^(running|degraded|starting|initializing)$/m.test(systemctl("is-system-running").stdout);
  if (!isManaged || !(isRoot() || lingers())) return false;
  const { unit, path } = unitOf(layout);
  try {
    makeDirectorySync(dirname(path));
    writeFileSync(path, unitText(layout), { mode: 0o644 });
  } catch {
    return false;
  }
  const started = systemctl("daemon-reload").ok && systemctl("enable", "--now", unit).ok;
  if (!started) removeUnit(layout);
  return started;
}

/** It does not stop the unit, which may be what is calling. */
export function removeUnit(layout: Layout): void {
  const { unit, path } = unitOf(layout);
  systemctl("disable", unit);
  rmSync(path, { force: true });
  systemctl("daemon-reload");
}

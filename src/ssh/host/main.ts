import { existsSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { DataDirectory } from "../../agent/ipc/data-directory.ts";
import { stopLauncher } from "../../agent/main.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { tryLock } from "../../platform/os/lock.ts";
import { HostFailure } from "../protocol/failure.ts";
import type { HandoverStep, Installation, Installed, Reply } from "../protocol/installation.ts";
import { type Identity, type Layout, layoutOf } from "../protocol/layout.ts";
import { install } from "./install.ts";
import { evict, findOtherAgents, refuseFor, warningOf } from "./other-agents.ts";
import { ensureSupervisor, suspend, withdraw } from "./supervisor.ts";

/** What a release's program does on a host, besides being the agent. */

const LOCK_WAIT_MS = 120_000;
const LOCK_POLL_MS = 50;

const release = dirname(fileURLToPath(import.meta.url));

async function exclusively<Value>(layout: Layout, waitMs: number, action: () => Promise<Value>): Promise<Value> {
  makeDirectorySync(dirname(layout.lock), 0o700);
  for (const deadlineMs = performance.now() + waitMs; ; await sleep(LOCK_POLL_MS)) {
    const lock = tryLock(layout.lock);
    if (lock) return action().finally(() => lock.release());
    if (performance.now() >= deadlineMs) throw new Error("another `berth apply` is setting up this host");
  }
}

/** Other clusters' agents go last, so that a host that cannot join this cluster stays with them. */
async function enrol(installation: Installation, layout: Layout): Promise<Installed> {
  const others = findOtherAgents(installation, layout);
  if (installation.others === "refuse" && !existsSync(layout.agent)) refuseFor(others);
  const { change, warnings } = await install(installation, layout, release);
  return { change, warnings: [...warnings, ...others.map(installation.others === "remove" ? evict : warningOf)] };
}

export async function installFromInput(base: string): Promise<Reply> {
  const installation = (await json(process.stdin)) as Installation;
  const { sudoer } = installation;
  Object.assign(process.env, sudoer?.variables);
  const layout = { ...layoutOf(base, installation), tunnel: layoutOf(sudoer?.base ?? base, installation).tunnel };
  try {
    return await exclusively(layout, LOCK_WAIT_MS, () => enrol(installation, layout));
  } catch (error) {
    if (error instanceof HostFailure) return { failure: error.kind, message: error.message };
    throw error;
  }
}

async function stopForGood(layout: Layout): Promise<void> {
  await withdraw(layout);
  await stopLauncher(layout.data);
}

/** It does not wait for the lock: whoever holds that is putting the host back into its fleet. */
export function remove(base: string, identity: Identity): Promise<void> {
  const layout = layoutOf(base, identity);
  return exclusively(layout, 0, async () => {
    await stopForGood(layout);
    rmSync(layout.directory, { recursive: true, force: true });
  });
}

/** Removes an agent whose node lives on. If it has the only copy of users' files, says where they now are. */
async function finishHandover(layout: Layout): Promise<string> {
  await stopForGood(layout);
  const { volumes, output } = new DataDirectory(layout.data);
  const userFiles = [volumes, output].filter((path) => existsSync(path) && readdirSync(path).length > 0);
  const kept = userFiles.length > 0 ? mkdtempSync(join(layout.base, "kept-")) : "";
  for (const path of userFiles) renameSync(path, join(kept, basename(path)));
  rmSync(layout.directory, { recursive: true, force: true });
  return kept;
}

/** What an agent's account does while another takes the node from it. */
export function handOver(step: HandoverStep, base: string, identity: Identity): Promise<string> {
  const layout = layoutOf(base, identity);
  return exclusively(layout, LOCK_WAIT_MS, async () => {
    if (step === "finish") return finishHandover(layout);
    if (step === "suspend") await suspend(layout);
    else ensureSupervisor(layout);
    return "";
  });
}

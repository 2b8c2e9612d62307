import { accessSync, constants, type Stats, statSync } from "node:fs";
import { forSystem, hasRawBytes } from "../../../model/base/raw-text.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { describeCode, describeError, errorCode, succeeds } from "../../../platform/errors.ts";
import { statIfVisible } from "../../../platform/os/files.ts";
import type { Account } from "../../os/accounts.ts";
import type { Spawner } from "./spawner.ts";
import { quoted, Unstartable } from "./unstartable.ts";

/** Where and as whom a task looks for its program. The caller has already taken that account's rights. */
export interface ProgramSearch {
  path: string;
  cwd: string;
  account: Account | null;
  node: string;
}

/** Container runtimes and Node's own spawn would replace such bytes, and so name another file. */
export function checkRawBytes({ order, payload, node }: Launch, spawner: Spawner): void {
  if (spawner.name === "posix_spawn" && !payload.container) return;
  const text = [order.item ?? "", ...(payload.commands[order.part] ?? [])].find(hasRawBytes);
  const way = payload.container ? "into a container" : `to a program on node ${node}, which lacks posix_spawn`;
  if (text) throw new Unstartable(`${quoted(text)} is not UTF-8, so it cannot be passed ${way}`);
}

export function checkDirectory({ cwd, node }: Pick<ProgramSearch, "cwd" | "node">): void {
  try {
    // The dot makes the kernel check that the directory can be entered.
    statSync(`${cwd}/.`);
  } catch (error) {
    const problem = errorCode(error) === "ENOENT" ? "does not exist" : `cannot be entered (${describeError(error)})`;
    throw new Unstartable(
      `the directory ${quoted(cwd)} ${problem} on node ${node}; use --scratch for a fresh one, or choose another with --cwd`,
    );
  }
}

/** Finds a program as `execvp` would. */
export function findProgram(name: string, { path, cwd, account, node }: ProgramSearch): string {
  const candidates = name.includes("/") ? [name] : path.split(":").map((directory) => `${directory || "."}/${name}`);
  let refused: string | undefined;
  for (const candidate of name === "" ? [] : candidates) {
    const file = candidate.startsWith("/") ? candidate : `${cwd}/${candidate}`;
    const stats = statIfVisible(file);
    if (stats?.isFile() && mayExecute(file, stats, account)) return file;
    if (stats && (stats.isFile() || candidate === name)) refused ??= candidate;
  }
  if (refused) {
    throw new Unstartable(
      `${quoted(refused)} is not executable on node ${node}; it must be a file with execute permission`,
      126,
    );
  }
  const where = name.includes("/") ? "" : " in the task's PATH";
  const hint = /\s/.test(name) ? "; a command is not read by a shell, so use sh -c '…' for a script" : "";
  throw new Unstartable(`the program ${quoted(name)} was not found${where} on node ${node}${hint}`, 127);
}

/** Explains why a program that was found could not be started. */
export function spawnFailure(name: string, code: string, node: string): Unstartable {
  const reason = code === "ENOENT" ? "it, or the interpreter that it names, does not exist" : describeCode(code);
  return new Unstartable(`${quoted(name)} cannot be started on node ${node}: ${reason}`, code === "ENOENT" ? 127 : 126);
}

function mayExecute(file: string, { mode, uid, gid }: Stats, account: Account | null): boolean {
  // `access` answers for the real id, which stays root's.
  if (account) return (mode & (uid === account.uid ? 0o100 : account.groups.includes(gid) ? 0o010 : 0o001)) !== 0;
  return succeeds(() => accessSync(forSystem(file), constants.X_OK));
}

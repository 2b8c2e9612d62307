import { chmodSync, statSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { tryLock } from "../../platform/os/lock.ts";
import { ifMissing, syncPath } from "../../store/files.ts";

/** What lets people and agents into a cluster, by the name of its file. */
export const TOKEN_NAMES = ["admin", "join", "bridge"] as const;
export type ClusterTokens = Record<(typeof TOKEN_NAMES)[number], string>;

const STICKY = 0o1000;

/** Makes the directory, private to its owner, and keeps every other server or restore out of it. */
export function claimDataDir(dataDir: string): { release(): void } {
  try {
    makeDirectorySync(dataDir, 0o700);
    const { mode, uid } = statSync(dataDir);
    // A directory such as /tmp is everyone's, and stays so. The files in it are private all the same.
    if (uid === process.getuid?.() && !(mode & STICKY)) chmodSync(dataDir, 0o700);
    const lock = tryLock(join(dataDir, "server.lock"));
    if (lock) return lock;
  } catch (cause) {
    throw new Error(`cannot use ${dataDir} as a data directory: ${(cause as Error).message}`, { cause });
  }
  throw new Error(`${dataDir} is in use: another server is running there. Stop it first, or use another --data-dir`);
}

/** For commands that work on a cluster while no server runs. */
export async function withDataDir<T>(dataDir: string, work: () => Promise<T>): Promise<T> {
  process.umask(0o077);
  const lock = claimDataDir(dataDir);
  return work().finally(() => lock.release());
}

/** After a crash the file is whole, old or new. Only the holder of the directory's lock may call it. */
export async function writePrivateFile(path: string, text: string): Promise<void> {
  const temporary = `${path}.new`;
  await writeFile(temporary, text, { mode: 0o600, flush: true });
  await rename(temporary, path);
  await syncPath(dirname(path));
}

export function readIfPresent(path: string): Promise<string | undefined> {
  return readFile(path, "utf8").catch(ifMissing);
}

export function tokenPath(dataDir: string, name: keyof ClusterTokens): string {
  return join(dataDir, `${name}.token`);
}

/** The keys that are there stay: they may open another cluster's secrets, or an older backup's. */
export async function addKey(path: string, key: string): Promise<void> {
  const keys = new Set((await readIfPresent(path))?.match(/\S+/g)).add(key);
  await writePrivateFile(path, `${[...keys].join("\n")}\n`);
}

/** A file that is in the way is kept as NAME.token.old: it may be the only way into another cluster. */
export async function writeTokens(dataDir: string, tokens: Partial<ClusterTokens>): Promise<void> {
  const write = async (name: keyof ClusterTokens): Promise<void> => {
    const [path, text] = [tokenPath(dataDir, name), `${tokens[name]}\n`];
    if (((await readIfPresent(path)) ?? text) !== text) await rename(path, `${path}.old`);
    await writePrivateFile(path, text);
  };
  await Promise.all(TOKEN_NAMES.filter((name) => tokens[name] !== undefined).map(write));
}

import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach } from "vitest";

/** Writes files under a directory, by their relative paths. */
export function plant(directory: string, files: Record<string, string | Buffer>): string {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(directory, name)), { recursive: true });
    fs.writeFileSync(join(directory, name), content);
  }
  return directory;
}

export function modeOf(path: string): string {
  return (fs.statSync(path).mode & 0o7777).toString(8);
}

/** Gives each test a fresh directory, and returns what makes paths in it. */
export function useDirectory(): (path?: string) => string {
  let directory: string;
  beforeEach(() => {
    directory = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "berth-")));
    fs.chmodSync(directory, 0o777);
  });
  afterEach(() => {
    const unlock = (path: string) => {
      fs.chmodSync(path, 0o700);
      for (const entry of fs.readdirSync(path, { withFileTypes: true }))
        if (entry.isDirectory()) unlock(join(path, entry.name));
    };
    unlock(directory);
    fs.rmSync(directory, { recursive: true });
  });
  return (path = "") => join(directory, path);
}

/** Root passes every check of permissions, so it stands aside for another account. */
export async function unprivileged(action: () => Promise<void>): Promise<void> {
  if (process.geteuid!() !== 0) return action();
  process.seteuid!(65534);
  try {
    await action();
  } finally {
    process.seteuid!(0);
  }
}

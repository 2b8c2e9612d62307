import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { forSystem, textOfBytes } from "../../../model/base/raw-text.ts";
import { readIfThere } from "../../../platform/os/files.ts";

/** Empty where git is not installed, or will not answer. */
function askGit(directory: string, ...args: string[]): string {
  // A repository's own configuration could otherwise name a program for git to run.
  const { status, stdout } = spawnSync("git", ["-c", "core.fsmonitor=", ...args], {
    cwd: directory,
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return status === 0 ? textOfBytes(stdout) : "";
}

export function isRepository(directory: string): boolean {
  return existsSync(forSystem(join(directory, ".git")));
}

/** The root of the working tree that a directory lies in. */
export function repositoryOf(directory: string): string | undefined {
  if (isRepository(directory)) return directory;
  return dirname(directory) === directory ? undefined : repositoryOf(dirname(directory));
}

/** In a submodule or a linked working tree, `.git` is a file that says where the repository is. */
function commonDirectoryOf(root: string): string {
  const dotGit = join(root, ".git");
  if (statSync(forSystem(dotGit)).isDirectory()) return dotGit;
  const own = resolve(root, (readIfThere(dotGit) ?? "").replace(/^gitdir:/, "").trim());
  return resolve(own, readIfThere(join(own, "commondir"))?.trim() ?? ".");
}

/** The files whose patterns hold for a whole working tree, the stronger first. They need not exist. */
export function excludeFilesOf(root: string): string[] {
  const configured = askGit(root, "config", "--path", "core.excludesFile").trim();
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
  return [join(commonDirectoryOf(root), "info", "exclude"), resolve(root, configured || usual)];
}

/** The absolute paths of the files below a directory that git tracks, and of the directories that hold them. */
export function trackedPaths(directory: string): Set<string> {
  const paths = new Set<string>();
  for (const name of askGit(directory, "ls-files", "-z").split("\0"))
    for (let path = resolve(directory, name); path !== directory && !paths.has(path); path = dirname(path))
      paths.add(path);
  return paths;
}

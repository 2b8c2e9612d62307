import { realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { forSystem, textOfBytes } from "../../../model/base/raw-text.ts";
import { type Listing, type ScanOptions, scan } from "../../../platform/bundles/scan.ts";
import { excludeFilesOf, isRepository, repositoryOf, trackedPaths } from "./git.ts";
import { IgnoreFile } from "./ignore-file.ts";

/** What holds for the entries of one directory. */
interface Rules {
  /** In both lists the stronger file comes first. */
  dstack: IgnoreFile[];
  git: IgnoreFile[];
  /** Git ignores the directory, which is entered only for the files in it that git tracks. */
  isIgnored: boolean;
  isTracked(path: string): boolean;
}

const NO_RULES: Rules = { dstack: [], git: [], isIgnored: false, isTracked: () => false };

function verdictOf(files: IgnoreFile[], path: string, isDirectory: boolean): boolean | undefined {
  for (const file of files) {
    const verdict = file.ignores(path, isDirectory);
    if (verdict !== undefined) return verdict;
  }
  return undefined;
}

function matches(rules: Rules, path: string, isDirectory: boolean): boolean {
  return (
    verdictOf(rules.dstack, path, isDirectory) ?? (rules.isIgnored || verdictOf(rules.git, path, isDirectory) === true)
  );
}

/** A pattern of git's does not hold for what git tracks. One in a `.dstackignore` does. */
function leavesOut(rules: Rules, path: string, isDirectory: boolean): boolean {
  if (basename(path) === ".git") return true;
  return verdictOf(rules.dstack, path, isDirectory) ?? (matches(rules, path, isDirectory) && !rules.isTracked(path));
}

function withoutPatternsFor(rules: Rules, directory: string): Rules {
  const without = (file: IgnoreFile): IgnoreFile => file.withoutPatternsFor(directory);
  return { ...rules, dstack: rules.dstack.map(without), git: rules.git.map(without) };
}

/** Git is asked only once a pattern has matched. */
function trackedIn(directory: string): Rules["isTracked"] {
  let paths: Set<string> | undefined;
  return (path) => {
    paths ??= trackedPaths(directory);
    return paths.has(path);
  };
}

function enter(outer: Rules, directory: string, isIgnored: boolean): Rules {
  const read = (...paths: string[]): IgnoreFile[] => paths.flatMap((path) => IgnoreFile.read(path, directory) ?? []);
  const isRoot = isRepository(directory);
  return {
    dstack: [...read(join(directory, ".dstackignore")), ...outer.dstack],
    git: [...read(join(directory, ".gitignore"), ...(isRoot ? excludeFilesOf(directory) : [])), ...outer.git],
    isIgnored,
    isTracked: isRoot ? trackedIn(directory) : outer.isTracked,
  };
}

/** The rules of the directories above apply too, up to the repository's root, except those that ignore `top` itself. */
function rulesOfNamed(top: string): Rules {
  const root = repositoryOf(top);
  if (root === undefined || root === top) return enter(NO_RULES, top, false);
  const above: string[] = [];
  for (let directory = top; directory !== root; directory = dirname(directory)) above.unshift(directory);
  let rules = enter(NO_RULES, root, false);
  for (const directory of above) {
    const outer = matches(rules, directory, true) ? withoutPatternsFor(rules, top) : rules;
    rules = enter(outer, directory, false);
  }
  return rules;
}

export interface Selection {
  listing: Listing;
  /** A directory's name ends in `/`. */
  ignored: string[];
}

/** Scans a directory, less what its ignore files leave out. */
export async function scanIgnoring(path: string, options: ScanOptions): Promise<Selection> {
  const top = textOfBytes(realpathSync.native(forSystem(path), "buffer"));
  const known = new Map([[top, rulesOfNamed(top)]]);
  const rulesIn = (directory: string): Rules => {
    let rules = known.get(directory);
    if (!rules) {
      const outer = rulesIn(dirname(directory));
      rules = enter(outer, directory, matches(outer, directory, true));
      known.set(directory, rules);
    }
    return rules;
  };
  const ignored: string[] = [];
  const listing = await scan(path, {
    ...options,
    include(name, stats): boolean {
      const entry = join(top, name);
      if (!leavesOut(rulesIn(dirname(entry)), entry, stats.isDirectory())) return true;
      ignored.push(stats.isDirectory() ? `${name}/` : name);
      return false;
    },
  });
  return { listing, ignored };
}

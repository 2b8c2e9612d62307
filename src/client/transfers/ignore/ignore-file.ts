import { readFileSync, statSync } from "node:fs";
import { basename, join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { forSystem } from "../../../model/base/raw-text.ts";
import { InputError } from "../../../model/base/refusal.ts";
import { errorCode } from "../../../platform/errors.ts";
import { systemReason } from "../../../platform/os/files.ts";
import { decodeVerbatim } from "../../../text/decode.ts";

/** It ends a line, except in the usual patterns for the file `Icon\r` of macOS. */
const LONE_RETURN = /\r(?![\r\n\]])/g;

/** A name that no file has, so that only a pattern for every name matches it. */
const ANY_NAME = "\0".repeat(255);

/** The patterns of one file in the syntax of `.gitignore`. */
export class IgnoreFile {
  private readonly matchersByDepth: Ignore[] = [];
  private readonly patterns: Ignore;

  private constructor(
    private readonly base: string,
    private readonly text: string,
  ) {
    this.patterns = ignore({ ignoreCase: false }).add(text);
  }

  /** Its patterns start at `base`. One that cannot be read is an error, since what it guards would be sent. */
  static read(path: string, base: string): IgnoreFile | undefined {
    try {
      if (!statSync(forSystem(path)).isFile()) return undefined;
      const text = decodeVerbatim(readFileSync(forSystem(path)), path);
      return new IgnoreFile(base, text.replace(LONE_RETURN, "\n"));
    } catch (error) {
      if (["ENOENT", "ENOTDIR"].includes(errorCode(error))) return undefined;
      throw error instanceof InputError ? error : new Error(`cannot read ${path}: ${systemReason(error)}`);
    }
  }

  /** Whether it ignores that very entry, or takes it back with `!`. Undefined if no pattern matches. */
  ignores(path: string, isDirectory: boolean): boolean | undefined {
    const name = relative(this.base, path);
    const { ignored, unignored } = this.matcherAt(name.split("/").length).test(isDirectory ? `${name}/` : name);
    return ignored || (unignored ? false : undefined);
  }

  /**
   * This file less the patterns that ignore a directory itself, by its name (`data/`) or along with everything (`*`).
   * One such as `.*` stays even if it matches the directory, since it is also meant for a `.env` inside. So does
   * `data/*`, which is about the contents alone.
   */
  withoutPatternsFor(directory: string): IgnoreFile {
    const hides = (line: string): boolean => {
      const pattern = new IgnoreFile(this.base, line);
      if (!pattern.ignores(directory, true)) return false;
      return !/[*?]/.test(basename(line.trim())) || pattern.ignores(join(directory, ANY_NAME), false) === true;
    };
    const kept = this.text.split(/(?<=\n)/).filter((line) => !hides(line));
    return new IgnoreFile(this.base, kept.join(""));
  }

  /**
   * The library lets an ignored directory decide for all below it, but another file may have taken that directory back.
   * So each matcher takes back every directory above its depth.
   */
  private matcherAt(depth: number): Ignore {
    this.matchersByDepth[depth] ??= ignore({ ignoreCase: false })
      .add(this.patterns)
      .add(Array.from({ length: depth - 1 }, (_, above) => `!/${"*/".repeat(above + 1)}`));
    return this.matchersByDepth[depth];
  }
}

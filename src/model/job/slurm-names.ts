import { A_PATH, expandWithin } from "../base/expansion.ts";
import { LIMITS } from "../base/limits.ts";
import { InputError } from "../base/refusal.ts";

/** Slurm's notations, as both its commands and a node's launcher write them. */

export const SLURM_COMMANDS = ["sbatch", "squeue", "scancel", "sinfo", "sacct", "scontrol", "srun"] as const;

export type SlurmCommand = (typeof SLURM_COMMANDS)[number];

/** Names a running job's own directory, whose `bin` has those commands. */
export const SPOOL_VARIABLE = "BERTH_BATCH_SPOOL";

export const INDEX_DIGITS = 9;

/** What Slurm writes where a job has no array index. */
export const NO_INDEX = "4294967294";

/** The kernel splits a `#!` line at a blank, and reads only so much of it. */
const FITS_A_SHEBANG = /^\S{1,120}$/;

/**
 * An executable that runs one of the commands. It is no shell script, since `sh` would drop the functions that bash
 * exports, `module` among them.
 */
export function commandFile(
  command: SlurmCommand,
  nodePath: string,
  programUrl: string,
  options: string[] = [],
): string {
  const interpreter = FITS_A_SHEBANG.test(nodePath) ? nodePath : "/usr/bin/env node";
  const words = ["slurm", ...options, command].map((word) => JSON.stringify(word));
  return `#!${interpreter}
// Berth's ${command}.
process.argv.splice(2, 0, ${words.join(", ")});
import(${JSON.stringify(programUrl)});
`;
}

/** Scripts take each array task's SLURM_JOB_ID for a number of its own. This one also says which task it is. */
export function taskJobId(job: number | string, index: number | string): string {
  return `${job}${String(index).padStart(INDEX_DIGITS, "0")}`;
}

/** What `%j` and its relatives stand for, by letter. */
export type FileNames = Readonly<Record<string, string>>;

/** A backslash anywhere turns the patterns off. A number after the `%` pads with zeros. */
export function expandFilePattern(pattern: string, names: FileNames): string {
  if (pattern.includes("\\")) return pattern.replace(/\\(.?)/gs, "$1");
  return expandWithin(A_PATH, pattern, /%(\d*)([A-Za-z%])/g, (whole, width: string, letter: string) => {
    const value = letter === "%" ? letter : names[letter];
    if (value === undefined) return whole;
    return "Aajnst".includes(letter) && /^\d+$/.test(value)
      ? value.padStart(Math.min(Number(width), 10), "0")
      : value.replaceAll("/", "_");
  });
}

/** `[2, 2, 1]` is `2(x2),1`. */
export function formatCounts(counts: readonly number[]): string {
  const runs: [count: number, times: number][] = [];
  for (const count of counts) {
    const last = runs.at(-1);
    if (last?.[0] === count) last[1]++;
    else runs.push([count, 1]);
  }
  return runs.map(([count, times]) => (times > 1 ? `${count}(x${times})` : count)).join(",");
}

export function parseCounts(text: string): number[] {
  return [...text.matchAll(/(\d+)(?:\(x(\d{1,5})\))?/g)].flatMap(([, count, times = 1]) =>
    new Array<number>(Number(times)).fill(Number(count)),
  );
}

/** `n[1-2,4],gate`. The order is kept, since it is that of the ranks. */
export function formatHosts(hosts: readonly string[]): string {
  const groups: { prefix: string; spans: [first: string, last: string][] }[] = [];
  for (const host of hosts) {
    const [, prefix = host, digits = ""] = /^(.*?)(\d{1,9})$/.exec(host) ?? [];
    const group = groups.at(-1);
    const span = digits && group?.prefix === prefix ? group.spans.at(-1) : undefined;
    if (!group || !span) groups.push({ prefix, spans: digits ? [[digits, digits]] : [] });
    else if (String(Number(span[1]) + 1).padStart(span[0].length, "0") === digits) span[1] = digits;
    else group.spans.push([digits, digits]);
  }
  return groups
    .map(({ prefix, spans }) => {
      const numbers = spans.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
      return /[,-]/.test(numbers) ? `${prefix}[${numbers}]` : `${prefix}${numbers}`;
    })
    .join(",");
}

export function parseHosts(text: string): string[] {
  const fail = (): never => {
    throw new InputError(
      `${JSON.stringify(text)} is not a list of at most ${LIMITS.nodesPerGang} hosts, like n[1-3],a`,
    );
  };
  const numbersIn = (span: string): string[] => {
    const [, first = "", last = first] = /^(\d{1,9})(?:-(\d{1,9}))?$/.exec(span) ?? fail();
    const length = Number(last) - Number(first) + 1;
    if (length < 1 || length > LIMITS.nodesPerGang) fail();
    return Array.from({ length }, (_, n) => String(Number(first) + n).padStart(first.length, "0"));
  };
  const hosts: string[] = [];
  for (const word of text.split(/[,\s](?![\d,-]*\])/).filter(Boolean)) {
    let names = [""];
    for (const [position, piece] of word.split(/\[([^[\]]*)\]/).entries()) {
      const endings = position % 2 === 1 ? piece.split(",").flatMap(numbersIn) : [/[[\]]/.test(piece) ? fail() : piece];
      if (hosts.length + names.length * endings.length > LIMITS.nodesPerGang) fail();
      names = names.flatMap((name) => endings.map((ending) => name + ending));
    }
    hosts.push(...names);
  }
  return hosts;
}

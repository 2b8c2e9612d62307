import { type Command, InvalidArgumentError, Option } from "commander";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { inputName, readInput } from "../input/files.ts";
import { range } from "../input/flags.ts";
import { warn } from "../terminal/output.ts";
import { addPolicyFlags } from "./policy-flags.ts";

export interface SweepOptions {
  array?: string;
  eachLine?: string;
  null?: boolean;
  eachRow?: string;
  each?: Record<string, string[]>;
  dryRun?: boolean;
}

/** What the tasks range over, apart from a grid. A flag for any of them replaces a file's. */
export type Entries = Pick<JobSpec, "array" | "items" | "table">;

export function addSweepOptions(command: Command): Command {
  command
    .optionsGroup("Many tasks ({} in an argument becomes the index or line, {NAME} a value):")
    .option("--array <range>", "a task for each index of 1-100, 1-9:2 or 1,5", range)
    .addOption(new Option("--each-line <file>", "a task for each line (- is standard input)").conflicts("array"))
    .option("-0, --null", "its lines end in NUL, as from find -print0")
    .addOption(new Option("--each-row <file>", "a task for each row of a CSV file").conflicts(["array", "eachLine"]))
    .option("--each <name=a,b>", "a task for each value; repeat it for a grid", axis);
  return addPolicyFlags(command, true).option("--dry-run", "print each task's command, and submit nothing");
}

/** `\,` is a comma inside a value. */
function axis(text: string, earlier: Record<string, string[]> = {}): Record<string, string[]> {
  const [, name, list] = /^([\p{L}_][\p{L}\p{N}_.-]*)=(.*)$/su.exec(text) ?? [];
  if (name === undefined || list === undefined)
    throw new InvalidArgumentError("Write a name and its values, such as lr=0.1,0.01.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`${name} has been given its values already.`);
  const values = list.split(/(?<!\\),/).map((value) => value.replaceAll("\\,", ","));
  if (list === "") throw new InvalidArgumentError(`${name} has no values, so there is nothing to run.`);
  if (values.includes("")) throw new InvalidArgumentError(`One of the values of ${name} is empty.`);
  return { ...earlier, [name]: values };
}

export async function readEntries(options: SweepOptions & { file?: string }): Promise<Entries | undefined> {
  const { array, eachLine, eachRow } = options;
  if (options.null && eachLine === undefined)
    throw new InputError("-0 says how the lines of --each-line end; add that");
  if (options.file === "-" && (eachLine ?? eachRow) === "-")
    throw new InputError(`-f and --each-${eachLine ? "line" : "row"} cannot both read standard input`);
  const none = { array: undefined, items: undefined, table: undefined };
  const path = eachLine ?? eachRow;
  if (path === undefined) return array === undefined ? undefined : { ...none, array };
  const [bytes, name] = [await readInput(path, LIMITS.itemListBytes), inputName(path)];
  if (eachLine !== undefined)
    return { ...none, items: (await import("../input/items.ts")).parseItems(bytes, name, options.null) };
  const { table, warnings } = (await import("../input/rows.ts")).parseTable(bytes, name);
  for (const warning of warnings) warn(warning);
  return { ...none, table };
}

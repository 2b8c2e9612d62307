import type { Options } from "../../formats/slurm/options.ts";
import { fail } from "../../model/base/refusal.ts";
import { print, safe } from "../terminal/output.ts";
import { mapInBatches } from "./jobs/select.ts";

/** The formats of `squeue` and `sinfo`: `-o "%.8i %j"` and `-O jobid:.8,name`. */

type Value = string | number;

export type Field<Row> = [letter: string, name: string, heading: string, value: (row: Row) => Value | Promise<Value>];

export interface Column<Row> {
  field: Field<Row>;
  prefix: string;
  /** Zero for whatever it takes. */
  width: number;
  right: boolean;
  suffix: string;
}

const LONG_FORMAT_WIDTH = 20;

export function parseFormat<Row>(text: string, fields: Field<Row>[]): Column<Row>[] {
  const [prefix = "", ...pieces] = text.split("%");
  if (pieces.length === 0) fail("it names no field");
  return pieces.map((piece, position) => {
    const [, dot, width, letter = "", suffix = ""] = /^(\.?)(\d{0,4})(all|.?)(.*)$/s.exec(piece) ?? [];
    const field =
      fields.find(([known]) => known !== "" && known === letter) ?? fail(`not supported: the field %${letter}`);
    return { field, prefix: position === 0 ? prefix : "", width: Number(width), right: dot === ".", suffix };
  });
}

function parseLongFormat<Row>(text: string, fields: Field<Row>[]): Column<Row>[] {
  return text.split(",").map((piece) => {
    const [, name = "", dot, width = LONG_FORMAT_WIDTH, suffix = ""] =
      /^([^:]*)(?::(\.?)(\d{0,4})(.*))?$/s.exec(piece) ?? [];
    const field = fields.find(([, known]) => known === name.toLowerCase()) ?? fail(`not supported: the field ${name}`);
    return { field, prefix: "", width: Number(width), right: dot === ".", suffix };
  });
}

export function readColumns<Row>(options: Options, fields: Field<Row>[], usual: string): Column<Row>[] {
  return (
    options.read("format", (text) => parseFormat(text, fields)) ??
    options.read("Format", (text) => parseLongFormat(text, fields)) ??
    parseFormat(usual, fields)
  );
}

export async function printRows<Row>(rows: Row[], columns: Column<Row>[], options: Options): Promise<void> {
  const line = (values: Value[]): string =>
    columns
      .map(({ prefix, width, right, suffix }, position) => {
        const text = safe(String(values[position])).slice(0, width || undefined);
        return `${prefix}${right ? text.padStart(width) : text.padEnd(width)}${suffix}`;
      })
      .join("");
  const cells = await mapInBatches(rows, (row) => Promise.all(columns.map(({ field }) => field[3](row))));
  if (!options.has("noheader")) cells.unshift(columns.map(({ field }) => field[2]));
  if (cells.length > 0) print(cells.map(line).join("\n"));
}

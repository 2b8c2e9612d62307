import { CsvError, type Options, parse } from "csv-parse/sync";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { decodeText } from "../../text/decode.ts";

/** Reads a table as spreadsheets save one. Values stay as they are written: no number or date is interpreted. */

export interface ReadTable {
  table: NonNullable<JobSpec["table"]>;
  warnings: string[];
}

interface Row {
  cells: string[];
  /** The line on which it ends. */
  line: number;
}

/** In order of preference. A comma is the likeliest to be part of a value. */
const DELIMITERS = ["\t", ";", ",", "|"];
const ROWS_SAMPLED = 100;
const SEPARATOR_LINE = /^"?sep=(.)"?[,;\t]*(?=\n|$)/i;
const WORKBOOK_STARTS = ["504b0304", "d0cf11e0"];

/** Rows with nothing in them are left out. */
function rowsOf(text: string, options: Options): Row[] {
  const rows: Row[] = [];
  parse(text, {
    ...options,
    record_delimiter: "\n",
    relax_column_count: true,
    relax_quotes: true,
    on_record: (cells: string[], { lines }) => {
      if (cells.some((cell) => cell.trim() !== "")) rows.push({ cells, line: lines });
      return null;
    },
  });
  return rows;
}

/** The one that splits the header; of several, the one that splits the rows alike, and then into the most columns. */
function guessDelimiter(text: string): string {
  const sample = text.trimStart().split("\n", ROWS_SAMPLED).join("\n");
  const scored = DELIMITERS.map((delimiter) => {
    const widths = rowsOf(sample, { delimiter, skip_records_with_error: true }).map(({ cells }) => cells.length);
    const [columns = 1] = widths;
    const score = columns === 1 ? 0 : columns + (widths.every((width) => width === columns) ? LIMITS.parameters : 0);
    return { delimiter, score };
  });
  return scored.reduce((best, next) => (next.score > best.score ? next : best), { delimiter: ",", score: 0 }).delimiter;
}

function readRows(whole: string, name: string): Row[] {
  const text = whole.replace(SEPARATOR_LINE, "");
  const delimiter = SEPARATOR_LINE.exec(whole)?.[1] ?? guessDelimiter(text);
  // No spreadsheet pads its header, and whoever does pads the rows too.
  const [header = ""] = text.trimStart().split("\n", 1);
  const trim = delimiter !== "\t" && header.includes(`${delimiter} `);
  try {
    return rowsOf(text, { delimiter, trim });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new InputError(
      error.code === "CSV_QUOTE_NOT_CLOSED" ? `${name} has a quote that is never closed` : `${name}: ${error.message}`,
    );
  }
}

export function parseTable(bytes: Buffer, name: string): ReadTable {
  if (WORKBOOK_STARTS.includes(bytes.toString("hex", 0, 4)))
    throw new InputError(`${name} is a workbook; save its sheet as CSV`);
  const [header, ...rows] = readRows(decodeText(bytes, name), name);
  if (!header || rows.length === 0)
    throw new InputError(`${name} has no rows below the names of its columns, so there is nothing to run`);
  const titles = header.cells.map((cell) => cell.trim());
  const named = [...titles.keys()].filter((at) => titles[at] !== "");
  const width = (named.at(-1) as number) + 1;
  for (const { cells, line } of rows) {
    if (cells.length >= width && cells.slice(width).every((cell) => cell.trim() === "")) continue;
    const advice =
      cells.length < width ? "" : "; the names must come first, and a value with a separator in it needs quotes";
    const problem = `this row has ${counted(cells.length, "value")}, but line ${header.line} names ${counted(width, "column")}`;
    throw new InputError(`${name}:${line}: ${problem}${advice}`);
  }
  const unnamed = titles.findIndex((title, at) => title === "" && rows.some(({ cells }) => cells[at]?.trim()));
  const warnings = unnamed < 0 ? [] : [`${name}: column ${unnamed + 1} has no name, so it is left out`];
  const pick = (cells: string[]): string[] => named.map((at) => cells[at] as string);
  return { table: { columns: pick(titles), rows: rows.map(({ cells }) => pick(cells)) }, warnings };
}

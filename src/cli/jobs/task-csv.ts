import { forSystem } from "../../model/base/raw-text.ts";
import type { TaskView } from "../../model/wire/views.ts";
import { safeLines, write } from "../terminal/output.ts";
import type { Cell } from "../terminal/table.ts";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Where a formula could begin: also after what a spreadsheet of another locale takes for the end of a cell. */
const FORMULA_START = /(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g;

/** A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Numbers stay numbers. */
export function csvCell(cell: Cell): string {
  const text = String(cell ?? "");
  const inert = NUMBER.test(text) ? text : text.replace(FORMULA_START, "$1'");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function outcomeOf({ state, reason, attempts }: TaskView): Record<string, Cell> {
  const last = attempts.at(-1);
  const tookMs = last?.startedAt && last.endedAt ? Date.parse(last.endedAt) - Date.parse(last.startedAt) : null;
  return {
    state,
    reason,
    exit_code: last?.exitCode,
    attempts: attempts.length,
    node: last?.node,
    started: last?.startedAt,
    seconds: tookMs === null ? null : tookMs / 1000,
    cpu_seconds: last?.cpuMs === null || !last ? null : last.cpuMs / 1000,
    peak_memory_bytes: last?.peakMemory,
  };
}

/** All tasks of a job have the same columns. A parameter gives way to a column of the same name. */
function cellsOf(task: TaskView): [title: string, cell: Cell][] {
  const { index, name, item, parameters = {} } = task;
  const identity = { task: index, ...(name !== null && { step: name }), ...(item !== null && { item }) };
  const outcome = outcomeOf(task);
  const titled = Object.entries(parameters).map(([title, value]): [string, Cell] => [
    Object.hasOwn(identity, title) || Object.hasOwn(outcome, title) ? `parameter_${title}` : title,
    value,
  ]);
  return [...Object.entries(identity), ...titled, ...Object.entries(outcome)];
}

function writeRow(cells: Cell[]): Promise<void> {
  const line = cells.map(csvCell).join(",");
  return write(process.stdout, process.stdout.isTTY ? `${safeLines(line)}\n` : forSystem(`${line}\n`));
}

/** Written as the tasks arrive, since a job may have millions. */
export async function printTaskCsv(tasks: AsyncIterable<TaskView>, limit = Number.POSITIVE_INFINITY): Promise<void> {
  let count = 0;
  for await (const task of tasks) {
    if (count === limit) break;
    const cells = cellsOf(task);
    if (count++ === 0) await writeRow(cells.map(([title]) => title));
    await writeRow(cells.map(([, cell]) => cell));
  }
}

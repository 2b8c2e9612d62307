import { type Colour, note, paint, print, safe } from "./output.ts";

/** A missing value shows as a dash. */
export type Cell = string | number | null | undefined;

export interface Column<Row> {
  title: string;
  value(row: Row): Cell;
  colour?(row: Row): Colour | undefined;
  alignRight?: boolean;
  /** Left out when no row has a value for it. */
  optional?: boolean;
}

const isMissing = (cell: Cell): boolean => cell === null || cell === undefined || cell === "";

/** Every cell is made safe here. With no rows, `whenEmpty` goes to stderr, so that `| wc -l` counts none. */
export async function printTable<Row>(rows: Row[], columns: Column<Row>[], whenEmpty = ""): Promise<void> {
  if (rows.length === 0) return note(safe(whenEmpty));
  const { getBorderCharacters, table } = await import("table");
  const shown = columns.filter((column) => !column.optional || rows.some((row) => !isMissing(column.value(row))));
  const cell = (row: Row, column: Column<Row>): string => {
    const value = column.value(row);
    return isMissing(value) ? paint("dim", "-") : paint(column.colour?.(row), safe(String(value)));
  };
  const titles = shown.map((column) => paint("bold", column.title));
  const text = table([titles, ...rows.map((row) => shown.map((column) => cell(row, column)))], {
    border: getBorderCharacters("void"),
    columnDefault: { paddingLeft: 0, paddingRight: 2 },
    columns: shown.map((column) => ({ alignment: column.alignRight ? "right" : "left" })),
    drawHorizontalLine: () => false,
  });
  print(text.trimEnd().replace(/ +$/gm, ""));
}

/** One thing's fields, a line each, leaving out those that it lacks. */
export function printFields(fields: [name: string, value: Cell, colour?: Colour][]): void {
  const present = fields.filter(([, value]) => !isMissing(value));
  const width = Math.max(...present.map(([name]) => name.length));
  for (const [name, value, colour] of present) {
    print(`${paint("dim", name.padEnd(width))}  ${paint(colour, safe(String(value)))}`);
  }
}

const STATE_COLOURS: Record<string, Colour> = {
  running: "cyan",
  starting: "cyan",
  succeeded: "green",
  ready: "green",
  active: "green",
  failed: "red",
  lost: "red",
  disconnected: "red",
  cancelled: "dim",
  skipped: "dim",
  completed: "dim",
  ended: "dim",
};

/** Whatever is waiting or in between is yellow. */
export function stateColour(subject: { state: string }): Colour {
  return STATE_COLOURS[subject.state] ?? "yellow";
}

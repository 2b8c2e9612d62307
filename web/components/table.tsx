import { type ReactNode, useRef } from "react";
import { useSize, useVisibleRows } from "./hooks.ts";

const ROW_HEIGHT = 38;

/** As in the style sheets. */
const NARROW_SCREEN = 1000;
const LEAST_SHARED_WIDTH = 150;

export interface Column<Row> {
  title: string;
  /** In pixels. The columns without one share the rest. */
  width?: number;
  /** Left out on a narrow screen where it does not fit. */
  minor?: boolean;
  cell(row: Row): ReactNode;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  keyOf(row: Row): string | number;
}

function fitting<Row>(columns: Column<Row>[], tableWidth: number): Column<Row>[] {
  if (innerWidth > NARROW_SCREEN) return columns;
  const widthOf = ({ width = LEAST_SHARED_WIDTH }: Column<Row>): number => width;
  let left = columns.reduce((rest, column) => (column.minor ? rest : rest - widthOf(column)), tableWidth);
  return columns.filter((column) => {
    if (column.minor) left -= widthOf(column);
    return !column.minor || left >= 0;
  });
}

/** Only the rows in sight are in the page, so their number does not matter. */
export function Table<Row>({ label, columns: all, rows, keyOf }: Props<Row>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const sight = useVisibleRows(scroller, ROW_HEIGHT);
  const columns = fitting(all, useSize(scroller).width);
  const first = Math.max(0, Math.min(sight.first, rows.length - sight.count));
  const shown = rows.slice(first, first + sight.count);
  const gap = (count: number): ReactNode => count > 0 && <tr className="gap" style={{ height: count * ROW_HEIGHT }} />;
  return (
    <div className="table" ref={scroller}>
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <thead>
          <tr>
            {columns.map(({ title, width }) => (
              <th key={title} style={{ width }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {gap(first)}
          {shown.map((row, n) => (
            <tr key={keyOf(row)} aria-rowindex={first + n + 2} style={{ height: ROW_HEIGHT }}>
              {columns.map(({ title, cell }) => {
                const content = cell(row);
                return (
                  <td key={title} title={typeof content === "string" ? content : undefined}>
                    {content}
                  </td>
                );
              })}
            </tr>
          ))}
          {gap(rows.length - first - shown.length)}
        </tbody>
      </table>
    </div>
  );
}

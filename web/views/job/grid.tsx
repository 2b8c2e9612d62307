import { type KeyboardEvent, type MouseEvent, type ReactNode, useRef, useState } from "react";
import type { JobView } from "../../../src/model/wire/views.ts";
import type { TaskGrid } from "../../../src/model/wire/web-api.ts";
import { useLive } from "../../api/live.ts";
import { ErrorMessage, Panel, State } from "../../components/basics.tsx";
import { number } from "../../components/format.ts";
import { useCanvas, useSize } from "../../components/hooks.ts";
import { Link, navigate, useAddress, withQuery } from "../../state/router.tsx";
import { type Palette, toneOf } from "../../state/theme.ts";

const CELLS = 1_000;
const GAP = 2;

/** From the bottom of a cell up. */
const STATES = ["succeeded", "cancelled", "failed", "running", "pending"] as const;

/** A few failures among a thousand tasks must still be seen. */
const LEAST_HEIGHT = 3;

function describe({ firstIndex, lastIndex, counts }: TaskGrid, cell: number): string {
  const [first, last] = [firstIndex[cell], lastIndex[cell]];
  const present = STATES.filter((state) => counts[state][cell]);
  if (first === last) return `Task ${first}: ${present[0]}`;
  return `Tasks ${first} to ${last}: ${present.map((state) => `${number(counts[state][cell] ?? 0)} ${state}`).join(", ")}`;
}

function paintCell(
  context: CanvasRenderingContext2D,
  palette: Palette,
  grid: TaskGrid,
  cell: number,
  side: number,
): void {
  const total = STATES.reduce((sum, state) => sum + (grid.counts[state][cell] ?? 0), 0);
  const heights = STATES.map((state) => grid.counts[state][cell] ?? 0).map(
    (count) => count && Math.max(LEAST_HEIGHT, (side * count) / total),
  );
  const squeeze = side / heights.reduce((sum, height) => sum + height);
  let bottom = side;
  for (const [n, state] of STATES.entries()) {
    const height = (heights[n] as number) * squeeze;
    bottom -= height;
    context.fillStyle = state === "pending" ? palette.line : palette[toneOf(state)];
    context.fillRect(0, bottom, side, height);
  }
}

/** An array's tasks. Where there are too many for a cell each, a cell has many, and opens into a grid of its own. */
export function Grid({ job, chosen }: { job: JobView; chosen: number | undefined }): ReactNode {
  const { query } = useAddress();
  const part = { at: query.get("at"), count: query.get("count") };
  const { data: grid, error } = useLive<TaskGrid>(
    withQuery(`/jobs/${job.id}/grid`, { from: part.at, count: part.count, cells: CELLS }),
  );
  const box = useRef<HTMLDivElement>(null);
  const { width } = useSize(box);
  const [cursor, setCursor] = useState<number>();
  const cells = grid?.firstIndex.length ?? 0;
  const pitch = cells <= 200 ? 22 : width > 600 ? 14 : 10;
  const columns = Math.max(1, Math.floor((width + GAP) / pitch));

  const canvas = useCanvas(width, Math.max(1, Math.ceil(cells / columns)) * pitch, (context, palette) => {
    for (let cell = 0; grid && cell < cells; cell++) {
      context.save();
      context.translate((cell % columns) * pitch, Math.floor(cell / columns) * pitch);
      paintCell(context, palette, grid, cell, pitch - GAP);
      if (cell === cursor || (grid.tasksPerCell === 1 && grid.firstIndex[cell] === chosen)) {
        Object.assign(context, { strokeStyle: palette.text, lineWidth: 2 }).strokeRect(
          1,
          1,
          pitch - GAP - 2,
          pitch - GAP - 2,
        );
      }
      context.restore();
    }
  });

  const cellAt = ({ nativeEvent: { offsetX, offsetY } }: MouseEvent): number | undefined => {
    const cell = Math.floor(offsetY / pitch) * columns + Math.min(columns - 1, Math.floor(offsetX / pitch));
    return cell >= 0 && cell < cells ? cell : undefined;
  };
  const open = (cell: number | undefined): void => {
    if (!grid || cell === undefined) return;
    const { from, tasksPerCell, firstIndex } = grid;
    const inside = { at: from + cell * tasksPerCell, count: tasksPerCell, from: firstIndex[cell] };
    navigate(
      withQuery(
        `/jobs/${job.id}`,
        tasksPerCell > 1 ? inside : { ...Object.fromEntries(query), task: firstIndex[cell] },
      ),
    );
  };
  const move = (event: KeyboardEvent): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.key === "Enter") open(cursor);
    if (step === undefined) return;
    event.preventDefault();
    setCursor(Math.max(0, Math.min(cells - 1, cursor === undefined ? 0 : cursor + step)));
  };

  const hint =
    grid && grid.tasksPerCell > 1
      ? `A cell is ${number(grid.tasksPerCell)} tasks. Choose one to open it.`
      : "Choose a task for its attempts and output.";
  const legend = STATES.filter((state) => job.counts[state] > 0).map((state) => (
    <State
      key={state}
      state={state === "pending" ? "skipped" : state}
      label={`${number(job.counts[state])} ${state}`}
    />
  ));
  return (
    <Panel title={job.nodes ? "Ranks" : "Array"} tools={legend}>
      <ErrorMessage text={error} />
      <div className="grid" ref={box}>
        <canvas
          ref={canvas}
          tabIndex={0}
          aria-label="Tasks by state: arrow keys move, Enter opens"
          onKeyDown={move}
          onPointerMove={(event) => setCursor(cellAt(event))}
          onPointerLeave={() => setCursor(undefined)}
          onClick={(event) => open(cellAt(event))}
        />
      </div>
      <footer>
        <span role="status" className="muted">
          {grid && cursor !== undefined && cursor < cells ? describe(grid, cursor) : hint}
        </span>
        {part.count && (
          <Link className="last" to={`/jobs/${job.id}`}>
            Back to all tasks
          </Link>
        )}
      </footer>
    </Panel>
  );
}

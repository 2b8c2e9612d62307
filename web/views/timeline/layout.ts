import { dominantShare } from "../../../src/model/base/resources.ts";
import type { TimelineHold, TimelineRow, TimelineSpan, TimelineWindow } from "../../../src/model/wire/web-api.ts";

export const ROW_HEIGHT = 52;

/** `top` and `height` are fractions of the row. Without an end, `toMs` is infinite. */
interface Box {
  fromMs: number;
  toMs: number;
  top: number;
  height: number;
}

export type Shape = Box &
  ({ kind: "span"; of: TimelineSpan } | { kind: "hold"; of: TimelineHold } | { kind: "window"; of: TimelineWindow });

const LEAST_SHARE = 1 / 128;
const ROUNDING = 1e-9;

const instant = (iso: string | null): number => (iso === null ? Number.POSITIVE_INFINITY : Date.parse(iso));

/** Puts each box, in order of start, into the highest gap that it fits. Gaps that are too small squeeze them all. */
function stack(boxes: Box[]): void {
  let beside: Box[] = [];
  let depth = 1;
  for (const box of boxes) {
    beside = beside.filter(({ toMs }) => toMs > box.fromMs);
    let place = 0;
    for (const { top, height } of beside) {
      if (top - box.top >= box.height - ROUNDING) break;
      box.top = top + height;
      place++;
    }
    beside.splice(place, 0, box);
    depth = Math.max(depth, box.top + box.height);
  }
  for (const box of boxes) Object.assign(box, { top: box.top / depth, height: box.height / depth });
}

const layouts = new WeakMap<TimelineRow, Shape[]>();

/** A row's shapes, from back to front. Each is as high as its share of the node, so what is blank is free. */
export function shapesOf(row: TimelineRow): Shape[] {
  const known = layouts.get(row);
  if (known) return known;
  const box = ({ amounts }: Shape["of"], fromMs: number, toMs: number): Box => {
    const height = Math.min(1, Math.max(LEAST_SHARE, dominantShare(amounts, row.node.capacity)));
    return { fromMs, toMs, top: 0, height };
  };
  const spans = row.spans.map((of): Shape => {
    const toMs = instant(of.end ?? of.limit);
    return { kind: "span", of, ...box(of, instant(of.start), toMs) };
  });
  stack(spans);
  const windows = row.windows.map(
    (of): Shape => ({ kind: "window", of, ...box(of, instant(of.start), instant(of.end)) }),
  );
  const holds = row.holds.map((of): Shape => {
    const timed = box(of, of.start === null ? 0 : instant(of.start), instant(of.end));
    return { kind: "hold", of, ...timed, top: 1 - timed.height };
  });
  const shapes = [...windows, ...holds, ...spans];
  layouts.set(row, shapes);
  return shapes;
}

/** A hold lies in the future, and a running attempt reaches the present even if it is overdue. */
export function extentOf({ kind, of, fromMs, toMs }: Shape, nowMs: number): [fromMs: number, toMs: number] {
  if (kind === "hold") return [Math.max(fromMs, nowMs), toMs];
  return [fromMs, kind === "span" && of.end === null ? Math.max(toMs, nowMs) : toMs];
}

/** `slackMs` makes what is thinner than a pixel possible to point at. */
export function shapeAt(
  row: TimelineRow,
  ms: number,
  depth: number,
  nowMs: number,
  slackMs: number,
): Shape | undefined {
  return shapesOf(row).findLast((shape) => {
    const [fromMs, toMs] = extentOf(shape, nowMs);
    return ms >= fromMs - slackMs && ms <= toMs + slackMs && depth >= shape.top && depth <= shape.top + shape.height;
  });
}

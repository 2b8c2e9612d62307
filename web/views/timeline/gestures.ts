import {
  type DOMAttributes,
  type PointerEvent,
  type RefObject,
  useEffect,
  useEffectEvent,
  useRef,
  useState,
} from "react";
import type { TimelineRow } from "../../../src/model/wire/web-api.ts";
import { navigate } from "../../state/router.tsx";
import { ROW_HEIGHT, type Shape, shapeAt } from "./layout.ts";
import { INNER_HEIGHT, ROW_PADDING } from "./paint.ts";
import type { Scale } from "./scale.ts";
import type { ViewControls } from "./view.ts";

/** A press that moves less than this is a click. */
const DRAG_PIXELS = 4;

export interface Selection {
  fromMs: number;
  toMs: number;
  firstRow: number;
  lastRow: number;
}

export interface Pointed {
  x: number;
  y: number;
  shape: Shape;
}

interface PointerPosition {
  ms: number;
  row: number;
  shape: Shape | undefined;
}

interface Plot {
  element: RefObject<HTMLElement | null>;
  scale: Scale;
  controls: ViewControls;
  rowCount: number;
  rowAt(number: number): TimelineRow | undefined;
  select(selection: Selection): void;
}

function positionOf({ element, scale, rowAt, rowCount }: Plot, { clientX, clientY }: PointerEvent): PointerPosition {
  const { left, top } = (element.current as HTMLElement).getBoundingClientRect();
  const ms = scale.ms(clientX - left);
  const number = Math.max(0, Math.min(rowCount - 1, Math.floor((clientY - top) / ROW_HEIGHT)));
  const depth = (clientY - top - number * ROW_HEIGHT - ROW_PADDING) / INNER_HEIGHT;
  const row = rowAt(number);
  return { ms, row: number, shape: row && shapeAt(row, ms, depth, scale.nowMs, scale.spanMs / scale.width) };
}

function between(scale: Scale, a: PointerPosition, b: PointerPosition): Selection {
  return {
    fromMs: Math.max(scale.nowMs, scale.snap(Math.min(a.ms, b.ms))),
    toMs: scale.snap(Math.max(a.ms, b.ms)),
    firstRow: Math.min(a.row, b.row),
    lastRow: Math.max(a.row, b.row),
  };
}

/** React listens to the wheel passively, and so could not keep the browser from zooming the page. */
function useWheel({ element, scale, controls }: Plot): void {
  const turn = useEffectEvent((event: WheelEvent) => {
    const { ctrlKey, metaKey, shiftKey, deltaX, deltaY, clientX } = event;
    const { left } = (element.current as HTMLElement).getBoundingClientRect();
    if (ctrlKey || metaKey) controls.zoom(2 ** (deltaY / 200), (clientX - left) / scale.width);
    else if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) controls.pan((deltaX || deltaY) / scale.width);
    else return;
    event.preventDefault();
  });
  useEffect(() => {
    const target = element.current as HTMLElement;
    const listener = (event: WheelEvent): void => turn(event);
    target.addEventListener("wheel", listener, { passive: false });
    return () => target.removeEventListener("wheel", listener);
  }, [element]);
}

/** A mouse that is dragged from free space in the future selects. Any other drag pans. */
export function useGestures(plot: Plot): {
  handlers: DOMAttributes<HTMLElement>;
  pointed?: Pointed;
  selection?: Selection;
} {
  const { scale, controls } = plot;
  const press = useRef<{ spot: PointerPosition; x: number; selects: boolean; dragged: boolean }>(undefined);
  const [pointed, setPointed] = useState<Pointed>();
  const [selection, setSelection] = useState<Selection>();
  const isFree = ({ ms, shape }: PointerPosition): boolean => ms > scale.nowMs && (!shape || shape.kind === "hold");
  useWheel(plot);

  const release = (): void => {
    press.current = undefined;
    setSelection(undefined);
  };
  const handlers: DOMAttributes<HTMLElement> = {
    onPointerDown(event): void {
      if (event.button !== 0) return;
      const spot = positionOf(plot, event);
      press.current = {
        spot,
        x: event.clientX,
        selects: event.pointerType !== "touch" && isFree(spot),
        dragged: false,
      };
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onPointerMove(event): void {
      const [spot, held] = [positionOf(plot, event), press.current];
      setPointed(spot.shape && !held ? { x: event.clientX, y: event.clientY, shape: spot.shape } : undefined);
      if (!held) event.currentTarget.style.cursor = spot.shape ? "pointer" : isFree(spot) ? "crosshair" : "grab";
      if (!held || (!held.dragged && Math.abs(event.clientX - held.x) < DRAG_PIXELS)) return;
      if (held.selects) setSelection(between(scale, held.spot, spot));
      else controls.pan((held.x - event.clientX) / scale.width);
      Object.assign(held, { x: event.clientX, dragged: true });
    },
    onPointerUp(event): void {
      const held = press.current;
      release();
      const shape = held?.dragged ? undefined : held?.spot.shape;
      if (shape) navigate(shape.kind === "window" ? "/reservations" : `/jobs/${shape.of.job}`);
      const chosen = held?.dragged && held.selects && between(scale, held.spot, positionOf(plot, event));
      if (chosen && chosen.toMs > chosen.fromMs) plot.select(chosen);
    },
    onPointerCancel: release,
    onPointerLeave: () => setPointed(undefined),
  };
  return { handlers, pointed, selection };
}

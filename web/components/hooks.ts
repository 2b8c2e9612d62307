import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from "react";
import { useObservable } from "../state/observable.ts";
import { type Palette, paletteOf, theme } from "../state/theme.ts";

/** The value, once it has stopped changing for a moment. */
export function useDebounced<T>(value: T, ms: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}

/** The time, anew each second. */
export function useNow(): number {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 1_000);
    return () => clearInterval(timer);
  }, []);
  return nowMs;
}

export function useSize(ref: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current as HTMLElement;
    const observer = new ResizeObserver(() => setSize({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

/** Which rows of a long list to have in the page: those in sight and some around, changing `stride` at a time. */
export function useVisibleRows(
  scroller: RefObject<HTMLElement | null>,
  rowHeight: number,
  stride = 8,
): { first: number; count: number } {
  const [first, setFirst] = useState(0);
  const { height } = useSize(scroller);
  useEffect(() => {
    const element = scroller.current as HTMLElement;
    const update = (): void => setFirst(Math.max(0, Math.floor(element.scrollTop / rowHeight / stride) - 1) * stride);
    element.addEventListener("scroll", update, { passive: true });
    return () => element.removeEventListener("scroll", update);
  }, [scroller, rowHeight, stride]);
  return { first, count: (Math.ceil(height / rowHeight / stride) + 3) * stride };
}

/** A canvas that is sharp on any screen, and painted afresh at each render. */
export function useCanvas(
  width: number,
  height: number,
  paint: (context: CanvasRenderingContext2D, palette: Palette) => void,
): RefObject<HTMLCanvasElement | null> {
  const ref = useRef<HTMLCanvasElement>(null);
  const palette = paletteOf(useObservable(theme));
  useLayoutEffect(() => {
    const canvas = ref.current;
    const context = canvas?.getContext("2d");
    if (!canvas || !context || width <= 0) return;
    const pixels = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
    if (canvas.width === pixels.width && canvas.height === pixels.height) context.reset();
    else Object.assign(canvas, pixels);
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context, palette);
  });
  return ref;
}

/** Runs what a person asked for, one at a time, and keeps the reason if it fails. */
export function useAction(): { busy: boolean; error?: string; perform(work: () => Promise<unknown>): Promise<void> } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const perform = async (work: () => Promise<unknown>): Promise<void> => {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: (error as Error).message });
    }
  };
  return { ...state, perform };
}

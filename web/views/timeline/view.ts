import { useEffect, useState } from "react";
import { useDebounced, useNow } from "../../components/hooks.ts";
import { setQuery, useAddress } from "../../state/router.tsx";
import { clampSpan, DEFAULT_SPAN_MS, PAST_SHARE } from "./scale.ts";

/** Without `fromMs` it moves with the present. */
interface View {
  spanMs: number;
  fromMs?: number;
}

export interface ViewControls {
  /** By a fraction of the view. */
  pan(fraction: number): void;
  /** The instant at that fraction of the view stays where it is. By default the present, or else the middle. */
  zoom(factor: number, around?: number): void;
  toNow(): void;
}

function viewIn(query: URLSearchParams): View {
  const fromMs = Date.parse(query.get("from") ?? "");
  return { spanMs: clampSpan(Number(query.get("span")) * 1000 || DEFAULT_SPAN_MS), fromMs: fromMs || undefined };
}

/** The stretch of time in sight, which is kept in the address. `skewMs` is how far the cluster's clock is ahead. */
export function useView(
  skewMs: number,
): Required<View> & { nowMs: number; following: boolean; controls: ViewControls } {
  const { query } = useAddress();
  const [view, setView] = useState(() => viewIn(query));
  const nowMs = useNow() + skewMs;
  const { spanMs, fromMs } = useDebounced(view, 300);
  useEffect(() => {
    setQuery({
      span: spanMs !== DEFAULT_SPAN_MS && Math.round(spanMs / 1000),
      from: fromMs && new Date(fromMs).toISOString(),
    });
  }, [spanMs, fromMs]);
  const startOf = (of: View): number => of.fromMs ?? nowMs - of.spanMs * PAST_SHARE;
  const controls: ViewControls = {
    pan: (fraction) => setView((old) => ({ ...old, fromMs: startOf(old) + fraction * old.spanMs })),
    zoom: (factor, around) =>
      setView((old) => {
        const next = clampSpan(old.spanMs * factor);
        if (around === undefined && old.fromMs === undefined) return { spanMs: next };
        return { spanMs: next, fromMs: startOf(old) + (around ?? 0.5) * (old.spanMs - next) };
      }),
    toNow: () => setView((old) => ({ spanMs: old.spanMs })),
  };
  return { spanMs: view.spanMs, fromMs: startOf(view), nowMs, following: view.fromMs === undefined, controls };
}

import { type KeyboardEvent, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { formatDuration } from "../../../src/model/base/quantities.ts";
import { counted } from "../../../src/model/base/words.ts";
import type { Overview, Timeline, TimelineRow } from "../../../src/model/wire/web-api.ts";
import { localTime, roughDuration } from "../../../src/wording/values.ts";
import { useLive } from "../../api/live.ts";
import { Choice, Empty, ErrorMessage, Filter, Heading } from "../../components/basics.tsx";
import { shortTime } from "../../components/format.ts";
import { useDebounced, useSize, useVisibleRows } from "../../components/hooks.ts";
import { useAddress, withQuery } from "../../state/router.tsx";
import { ClusterSummary } from "../cluster-summary.tsx";
import { NoNodes } from "../nodes.tsx";
import { type Draft, Reserve, SOONEST } from "../reserve.tsx";
import { type Selection, useGestures } from "./gestures.ts";
import { ROW_HEIGHT } from "./layout.ts";
import { Row, ShapeTooltip } from "./row.tsx";
import { Scale } from "./scale.ts";
import { useView, type ViewControls } from "./view.ts";

const MOST_ROWS = 100;

/** A smaller difference between the clocks is only the time that an answer takes. */
const NOTICEABLE_SKEW_MS = 5_000;

const LEGEND = {
  running: "running",
  limit: "until its limit",
  succeeded: "succeeded",
  failed: "failed",
  hold: "held for a waiting job",
  reserved: "reserved",
};

const iso = (ms: number): string => new Date(ms).toISOString();

/** A little more than the view, in round figures, so that it stays the same while the view creeps along. */
function periodAround(fromMs: number, spanMs: number): { from: string; to: string } {
  const stepMs = Math.ceil(spanMs / 16);
  const startMs = Math.floor(fromMs / stepMs) * stepMs;
  return { from: iso(startMs - stepMs), to: iso(startMs + 18 * stepMs) };
}

function handleKey(event: KeyboardEvent, { pan, zoom, toNow }: ViewControls): void {
  const moves: Record<string, () => void> = {
    ArrowLeft: () => pan(-0.1),
    ArrowRight: () => pan(0.1),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    "0": toNow,
  };
  if (event.ctrlKey || event.metaKey || event.altKey || !moves[event.key]) return;
  event.preventDefault();
  moves[event.key]?.();
}

function Selected({ selection, scale }: { selection: Selection; scale: Scale }): ReactNode {
  const { fromMs, toMs, firstRow, lastRow } = selection;
  const rows = lastRow - firstRow + 1;
  const style = {
    left: scale.x(fromMs),
    width: scale.x(toMs) - scale.x(fromMs),
    top: firstRow * ROW_HEIGHT,
    height: rows * ROW_HEIGHT,
  };
  return (
    <div className="selection" style={style}>
      {counted(rows, "node")} from {shortTime(iso(fromMs))} for {roughDuration(toMs - fromMs)}
    </div>
  );
}

export function TimelineView(): ReactNode {
  const { query } = useAddress();
  const [scroller, plot] = [useRef<HTMLElement>(null), useRef<HTMLDivElement>(null)];
  const [skewMs, setSkewMs] = useState(0);
  const [draft, setDraft] = useState<Draft>();
  const { fromMs, spanMs, nowMs, following, controls } = useView(skewMs);
  const { width } = useSize(plot);
  const scale = useMemo(() => new Scale(fromMs, spanMs, width, nowMs), [fromMs, spanMs, width, nowMs]);

  const { first, count } = useVisibleRows(scroller, ROW_HEIGHT, 4);
  const nodes = {
    match: query.get("match")?.trim(),
    gpus: query.has("gpus"),
    offset: first,
    limit: Math.min(MOST_ROWS, count),
  };
  const path = useDebounced(withQuery("/timeline", { ...periodAround(fromMs, spanMs), ...nodes }), 60);
  const { data, error } = useLive<Timeline>(path);
  const overview = useLive<Overview>("/overview").data;
  useEffect(() => {
    const aheadMs = data ? Date.parse(data.now) - Date.now() : 0;
    setSkewMs((known) => (Math.abs(aheadMs - known) > NOTICEABLE_SKEW_MS ? aheadMs : known));
  }, [data]);

  const { rows = [], offset = 0, total = 0 } = data ?? {};
  const rowAt = (number: number): TimelineRow | undefined => rows[number - offset];
  const select = (chosen: Selection): void => {
    const hosts = rows.slice(Math.max(0, chosen.firstRow - offset), chosen.lastRow - offset + 1);
    setDraft({
      start: chosen.fromMs <= nowMs ? "now" : (localTime(iso(chosen.fromMs)) as string),
      duration: formatDuration(Math.round((chosen.toMs - chosen.fromMs) / 1000) * 1000),
      nodes: hosts.map(({ node }) => node.name).join(", "),
    });
  };
  const { handlers, pointed, selection } = useGestures({
    element: plot,
    scale,
    controls,
    rowCount: total,
    rowAt,
    select,
  });

  return (
    <>
      <Heading title="Timeline">
        <Filter name="match" label="Node, fleet or label" />
        <Choice name="gpus" label="Nodes" options={{ "": "All", true: "With GPUs" }} />
        <fieldset className="choice last" aria-label="Time">
          <button type="button" aria-label="Zoom out" onClick={() => controls.zoom(2)}>
            −
          </button>
          <button type="button" aria-pressed={following} onClick={controls.toNow}>
            Now
          </button>
          <button type="button" aria-label="Zoom in" onClick={() => controls.zoom(0.5)}>
            +
          </button>
        </fieldset>
        <button type="button" className="primary" onClick={() => setDraft(SOONEST)}>
          Reserve…
        </button>
      </Heading>
      <ClusterSummary overview={overview} />
      <ErrorMessage text={error} />
      <div className="panel fill timeline">
        <div className="axis" aria-hidden>
          {scale.ticks().map(({ ms, label }) => (
            <span key={ms} style={{ left: scale.x(ms) }}>
              {label}
            </span>
          ))}
        </div>
        <section
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keys pan and zoom it.
          tabIndex={0}
          ref={scroller}
          aria-label="Timeline: arrow keys move, + and - zoom"
          onKeyDown={(event) => handleKey(event, controls)}
        >
          <div className="rows" style={{ height: total * ROW_HEIGHT }}>
            {rows.map((row, n) => (
              <Row key={row.node.name} row={row} top={(offset + n) * ROW_HEIGHT} scale={scale} />
            ))}
            <div className="plot" ref={plot} {...handlers}>
              <div className="now" style={{ left: scale.x(nowMs) }} />
              {selection && <Selected selection={selection} scale={scale} />}
            </div>
          </div>
          {data?.total === 0 && (nodes.match || nodes.gpus ? <Empty>No node matches.</Empty> : <NoNodes />)}
        </section>
        <footer className="legend">
          {Object.entries(LEGEND).map(([kind, text]) => (
            <span key={kind} className={kind}>
              {text}
            </span>
          ))}
          <small className="last minor">Drag over free space to reserve · Ctrl and wheel zooms</small>
        </footer>
      </div>
      {pointed && <ShapeTooltip pointed={pointed} />}
      {draft && <Reserve draft={draft} close={() => setDraft(undefined)} />}
    </>
  );
}

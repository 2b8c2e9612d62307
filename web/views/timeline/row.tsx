import { memo, type ReactNode } from "react";
import type { TimelineRow } from "../../../src/model/wire/web-api.ts";
import { describeAmounts, localTime, roughDuration } from "../../../src/wording/values.ts";
import { State, Tooltip } from "../../components/basics.tsx";
import { byTime, few, number, relative, shortTime } from "../../components/format.ts";
import { useCanvas } from "../../components/hooks.ts";
import { Link, withQuery } from "../../state/router.tsx";
import type { Pointed } from "./gestures.ts";
import { ROW_HEIGHT, type Shape } from "./layout.ts";
import { Painter } from "./paint.ts";
import type { Scale } from "./scale.ts";

/** What the picture shows, for those who cannot see it. */
function summary({ node, spans, holds, windows }: TimelineRow): string {
  const names = (things: { name: string }[]): string => few([...new Set(things.map(({ name }) => name))]);
  const parts = {
    running: names(spans.filter(({ end }) => end === null)),
    ran: names(spans.filter(({ end }) => end !== null)),
    "held for": names(holds),
    "reserved for": names(windows),
  };
  const said = Object.entries(parts).flatMap(([verb, text]) => (text ? `${verb} ${text}` : []));
  return `${node.name}: ${said.join("; ") || "idle"}`;
}

export const Row = memo(({ row, top, scale }: { row: TimelineRow; top: number; scale: Scale }): ReactNode => {
  const canvas = useCanvas(scale.width, ROW_HEIGHT, (context, palette) =>
    new Painter(context, palette, scale).row(row),
  );
  const { name, state, used, capacity } = row.node;
  const taken = (resource: string, unit: string): string =>
    `${number(used[resource] ?? 0)}/${capacity[resource]} ${unit}`;
  return (
    <div className="row" style={{ top, height: ROW_HEIGHT }}>
      <div className="node">
        <Link to={withQuery("/nodes", { match: name })} title={name}>
          {name}
        </Link>
        {state === "ready" ? (
          <small>{capacity.gpus ? taken("gpus", "GPUs") : taken("cpus", "CPUs")}</small>
        ) : (
          <State state={state} />
        )}
      </div>
      <canvas ref={canvas} role="img" aria-label={summary(row)} />
    </div>
  );
});

function describe({ kind, of, fromMs, toMs }: Shape): { title: string; state?: string; lines: string[] } {
  const amounts = describeAmounts(of.amounts);
  if (kind === "window") {
    const period = `${shortTime(of.start)} to ${shortTime(of.end)}`;
    return {
      title: `Reservation ${of.name}`,
      lines: [of.maintenance ? "For maintenance" : `By ${of.owner}`, amounts, period],
    };
  }
  if (kind === "hold") {
    const start = of.start
      ? `Starts ${byTime(of.start)}, ${relative(of.start)}`
      : "Waits for work that has no time limit";
    return { title: `Held for ${of.name}`, lines: [`Job ${of.job} · ${of.user}`, amounts, start] };
  }
  const limit = of.limit ? `Ends ${byTime(of.limit)}, ${relative(of.limit)}` : "No time limit";
  const times = [`Started ${localTime(of.start)}`, of.end ? `Took ${roughDuration(toMs - fromMs)}` : limit];
  return {
    title: of.name,
    state: of.state,
    lines: [`Job ${of.job}, task ${of.index} · ${of.user}`, amounts, ...times],
  };
}

export function ShapeTooltip({ pointed: { x, y, shape } }: { pointed: Pointed }): ReactNode {
  const { title, state, lines } = describe(shape);
  return (
    <Tooltip x={x} y={y}>
      <b>{title}</b> {state && <State state={state} />}
      {lines.map((line) => (
        <div key={line}>{line}</div>
      ))}
    </Tooltip>
  );
}

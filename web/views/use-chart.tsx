import { type ReactNode, useState } from "react";
import type { UseOverTime } from "../../src/model/wire/web-api.ts";
import { quantity, RESOURCES, shortTime } from "../components/format.ts";

interface Props {
  resource: keyof typeof RESOURCES;
  points: UseOverTime;
  used: number;
  capacity: number;
}

/** The figure above it is the present one, or that of the instant under the pointer. */
export function UseChart({ resource, points, used, capacity }: Props): ReactNode {
  const [pointed, setPointed] = useState<number>();
  const top = Math.max(capacity, ...points.map((point) => point[resource])) || 1;
  const steps = points.map((point, n) => `V${100 - (100 * point[resource]) / top}H${n + 1}`).join("");
  const point = pointed === undefined ? undefined : points[pointed];
  const [first, middle] = [points[0], points[points.length >> 1]];
  return (
    <figure className="chart">
      <figcaption>
        <span>{RESOURCES[resource]}</span>
        <b>{quantity(resource, point?.[resource] ?? used)}</b>
        <span className="muted">{point ? `at ${shortTime(point.at)}` : `of ${quantity(resource, capacity)}`}</span>
      </figcaption>
      <svg
        role="img"
        aria-label={`${RESOURCES[resource]} in use over time`}
        viewBox={`0 0 ${points.length} 100`}
        preserveAspectRatio="none"
        onPointerLeave={() => setPointed(undefined)}
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          setPointed(Math.floor(((clientX - left) / width) * points.length));
        }}
      >
        <path className="rules" d={`M0 0H${points.length}M0 50H${points.length}M0 100H${points.length}`} />
        <path className="area" d={`M0 100${steps}V100Z`} />
        <path className="curve" d={`M0 ${steps.slice(1)}`} />
        {pointed !== undefined && <path className="cursor" d={`M${pointed + 0.5} 0V100`} />}
      </svg>
      <div className="ticks">
        <span>{first && shortTime(first.at)}</span>
        <span>{middle && shortTime(middle.at)}</span>
        <span>now</span>
      </div>
    </figure>
  );
}

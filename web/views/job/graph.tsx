import { graphlib, layout } from "@dagrejs/dagre";
import { type ReactNode, useMemo } from "react";
import type { JobView } from "../../../src/model/wire/views.ts";
import type { StepView } from "../../../src/model/wire/workflow-views.ts";
import { runTime } from "../../../src/wording/values.ts";
import { useLive } from "../../api/live.ts";
import { Empty, Loaded, Panel, State } from "../../components/basics.tsx";
import { number } from "../../components/format.ts";
import { toneOf } from "../../state/theme.ts";
import { type Box, Flow } from "./flow.ts";
import { TaskLink } from "./tasks.tsx";

const MOST_STEPS = 2_000;

/** Laying out more than this would hold the page up. */
const MOST_BOXES = 400;
const SIZE = { width: 156, height: 46 };

interface Position {
  x: number;
  y: number;
  width: number;
  height: number;
}

type Structure = [boxes: [id: string, sized: boolean][], arrows: Flow["arrows"]];

function arrange([boxes, arrows]: Structure): {
  width: number;
  height: number;
  places: Map<string, Position>;
  lines: string;
} {
  const graph = new graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 10, ranksep: 44, marginx: 16 });
  // The layout puts last what it was given first.
  for (const [id, sized] of boxes.toReversed()) graph.setNode(id, sized ? { ...SIZE } : { width: 1, height: 1 });
  for (const [from, to] of arrows.toReversed()) graph.setEdge(from, to, {});
  layout(graph);
  const places = new Map(boxes.map(([id]) => [id, graph.node(id) as Position]));
  const lines = arrows.map(([from, to]) => {
    const [a, b] = [places.get(from) as Position, places.get(to) as Position];
    // An arrow that passes over a column goes where the layout has left a gap for it.
    const detour = (graph.edge(from, to).points as Position[]).slice(2, -2).filter((_, n) => n % 2 === 0);
    let x = a.x + a.width / 2;
    let { y } = a;
    let path = `M${x} ${y}`;
    for (const next of [...detour.map((point) => ({ ...point, width: SIZE.width })), b]) {
      const left = next.x - next.width / 2;
      path += `C${(x + left) / 2} ${y} ${(x + left) / 2} ${next.y} ${left} ${next.y}h${next.width}`;
      [x, y] = [left + next.width, next.y];
    }
    return path;
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, places, lines: lines.join("") };
}

function StepLabel({ box: { step, rest = [] }, job }: { box: Box; job: number }): ReactNode {
  if (!step) {
    return (
      <>
        <b>{number(rest.length)} more</b>
        <span className="muted">{[...new Set(rest.map(({ state }) => state))].join(", ")}</span>
      </>
    );
  }
  const label = step.label || step.template;
  const face = (
    <>
      <b title={[step.name, step.message].filter(Boolean).join(": ")}>{label}</b>
      <span>
        <State state={step.state} />{" "}
        <span className="muted">{step.retries > 0 ? `try ${step.retries + 1}` : runTime(step)}</span>
      </span>
    </>
  );
  return step.task === null ? (
    face
  ) : (
    <TaskLink className="face" job={job} index={step.task}>
      {face}
    </TaskLink>
  );
}

function Drawing({ flow, job, chosen }: { flow: Flow; job: number; chosen: number | undefined }): ReactNode {
  const structure = JSON.stringify([flow.boxes.map(({ id, step, rest }) => [id, Boolean(step ?? rest)]), flow.arrows]);
  const { width, height, places, lines } = useMemo(() => arrange(JSON.parse(structure)), [structure]);
  return (
    <div className="graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} role="presentation">
          <path d={lines} />
        </svg>
        {flow.boxes
          .filter(({ step, rest }) => step ?? rest)
          .map((box) => {
            const { x, y } = places.get(box.id) as Position;
            const style = { left: x - SIZE.width / 2, top: y - SIZE.height / 2, ...SIZE };
            return (
              <div
                key={box.id}
                className={`step ${toneOf(box.step?.state ?? "skipped")}`}
                style={style}
                aria-current={chosen !== undefined && box.step?.task === chosen}
              >
                <StepLabel box={box} job={job} />
              </div>
            );
          })}
      </div>
    </div>
  );
}

export function Graph({ job, chosen }: { job: JobView; chosen: number | undefined }): ReactNode {
  const steps = useLive<StepView[]>(`/jobs/${job.id}/steps?limit=${MOST_STEPS}`);
  const flow = useMemo(() => new Flow(steps.data ?? []), [steps.data]);
  const partial = steps.data?.length === MOST_STEPS && <span className="muted">The first {number(MOST_STEPS)}</span>;
  return (
    <Panel title="Steps" tools={partial}>
      <Loaded live={steps}>
        {() => {
          if (flow.boxes.length === 0) return <Empty>It has no steps yet.</Empty>;
          if (flow.boxes.length > MOST_BOXES)
            return <Empty>It has too many steps to draw. Its tasks are listed below.</Empty>;
          return <Drawing flow={flow} job={job.id} chosen={chosen} />;
        }}
      </Loaded>
    </Panel>
  );
}

import type { ComponentProps, ReactNode } from "react";
import { formatSize } from "../../../src/model/base/quantities.ts";
import type { AttemptView, JobView, TaskView } from "../../../src/model/wire/views.ts";
import { describePoint, runTime } from "../../../src/wording/values.ts";
import { useLive } from "../../api/live.ts";
import { Choice, Empty, Loaded, Panel, State, Time } from "../../components/basics.tsx";
import { useNow } from "../../components/hooks.ts";
import { type Column, Table } from "../../components/table.tsx";
import { Link, setQuery, useAddress, withQuery } from "../../state/router.tsx";
import { Votes } from "./votes.tsx";

const PAGE = 200;

/** The same view, with that task chosen. */
export function TaskLink({ job, index, ...rest }: { job: number; index: number } & ComponentProps<"a">): ReactNode {
  const query = Object.fromEntries(useAddress().query);
  return <Link to={withQuery(`/jobs/${job}`, { ...query, task: index })} {...rest} />;
}

const ATTEMPT_COLUMNS: Column<AttemptView>[] = [
  { title: "Attempt", width: 84, cell: ({ id }) => id },
  { title: "State", width: 116, cell: ({ state }) => <State state={state} /> },
  { title: "Node", cell: ({ node }) => <Link to={withQuery("/", { match: node })}>{node}</Link> },
  { title: "Started", width: 164, minor: true, cell: ({ startedAt }) => <Time at={startedAt} /> },
  { title: "Ran for", width: 90, minor: true, cell: runTime },
  { title: "Exit", width: 56, cell: ({ exitCode }) => exitCode },
  {
    title: "Peak memory",
    width: 116,
    minor: true,
    cell: ({ peakMemory }) => peakMemory !== null && formatSize(peakMemory),
  },
  { title: "Reason", minor: true, cell: ({ reason, message }) => [reason, message].filter(Boolean).join(": ") },
];

/** One task's attempts. Without an index, those of the job's only task. */
export function Task({ job, index }: { job: JobView; index: number | undefined }): ReactNode {
  useNow();
  const live = useLive<TaskView[]>(withQuery(`/jobs/${job.id}/tasks`, { from: index, limit: 1 }));
  const task = live.data?.find((found) => index === undefined || found.index === index);
  const tools = index !== undefined && (
    <>
      {task && <State state={task.state} />}
      <span className="muted">{task && (task.name ?? describePoint(task))}</span>
      <button type="button" className="plain last" onClick={() => setQuery({ task: null })}>
        Close
      </button>
    </>
  );
  if (index === undefined && !task?.attempts.length) return null;
  return (
    <Panel title={index === undefined ? "Attempts" : `Task ${index}`} tools={tools}>
      <Loaded live={live}>
        {() => {
          if (!task?.attempts.length)
            return <Empty>{task ? "It has had no attempt." : "The job has no such task."}</Empty>;
          return <Table label="Attempts" columns={ATTEMPT_COLUMNS} rows={task.attempts} keyOf={({ id }) => id} />;
        }}
      </Loaded>
      {task?.verification && <Votes verification={task.verification} />}
    </Panel>
  );
}

export function Tasks({ job }: { job: JobView }): ReactNode {
  useNow();
  const { query } = useAddress();
  const [state, from] = [query.get("state"), query.get("from")];
  const live = useLive<TaskView[]>(withQuery(`/jobs/${job.id}/tasks`, { state, from, limit: PAGE }));
  const last = live.data?.[PAGE - 1];
  const columns: Column<TaskView>[] = [
    {
      title: "Task",
      cell: (task) => (
        <TaskLink job={job.id} index={task.index}>
          {task.index} <span className="muted">{task.name ?? describePoint(task)}</span>
        </TaskLink>
      ),
    },
    { title: "State", width: 116, cell: (task) => <State state={task.state} /> },
    { title: "Node", minor: true, cell: ({ attempts }) => attempts.at(-1)?.node },
    { title: "Attempts", width: 90, minor: true, cell: ({ attempts }) => attempts.length },
    { title: "Ran for", width: 90, minor: true, cell: ({ attempts }) => attempts.slice(-1).map(runTime)[0] },
    { title: "Reason", minor: true, cell: ({ reason }) => reason },
  ];
  const tools = (
    <Choice
      name="state"
      label="State"
      options={{ "": "All", running: "Running", pending: "Waiting", failed: "Failed" }}
    />
  );
  return (
    <Panel title="Tasks" tools={tools}>
      <Loaded live={live}>
        {(tasks) =>
          tasks.length > 0 ? (
            <Table label="Tasks" columns={columns} rows={tasks} keyOf={({ index }) => index} />
          ) : (
            <Empty>There are none.</Empty>
          )
        }
      </Loaded>
      {(from || last) && (
        <footer>
          {from && <Link to={withQuery(`/jobs/${job.id}`, { state })}>First</Link>}
          {last && <Link to={withQuery(`/jobs/${job.id}`, { state, from: last.index + 1 })}>Next</Link>}
        </footer>
      )}
    </Panel>
  );
}

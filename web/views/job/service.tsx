import type { ReactNode } from "react";
import type { AttemptView, JobView, TaskView } from "../../../src/model/wire/views.ts";
import { describeTokenNeeded } from "../../../src/wording/values.ts";
import { useLive } from "../../api/live.ts";
import { Empty, Facts, Loaded, Meter, Panel, State, Time } from "../../components/basics.tsx";
import { type Column, Table } from "../../components/table.tsx";
import { TaskLink } from "./tasks.tsx";

type Replica = AttemptView & { index: number };

function Readiness({ replica: { state, replica } }: { replica: Replica }): ReactNode {
  if (state !== "running") return <State state={state} />;
  return replica?.ready ? <State state="ready" /> : <State state="waiting" label="not ready" />;
}

export function Service({ job, service }: { job: JobView; service: NonNullable<JobView["service"]> }): ReactNode {
  const tasks = useLive<TaskView[]>(`/jobs/${job.id}/tasks?state=running,stopping`);
  const { path, version, replicas, ready, updated, min, max, auth } = service;
  const facts = {
    Address: (
      <a href={path} target="_blank" rel="noreferrer">
        {path}
      </a>
    ),
    Access: `needs ${describeTokenNeeded(auth)}`,
    Ready: `${ready} of ${replicas}`,
    Autoscales: min < max && `from ${min} to ${max}`,
    [`${ready > updated ? "Rolling out" : "On"} version ${version}`]: replicas > 0 && (
      <Meter resource="replicas" used={updated} of={replicas} />
    ),
  };
  const columns: Column<Replica>[] = [
    {
      title: "Replica",
      width: 84,
      cell: ({ index }) => (
        <TaskLink job={job.id} index={index}>
          {index}
        </TaskLink>
      ),
    },
    { title: "State", width: 116, cell: (replica) => <Readiness replica={replica} /> },
    {
      title: "Version",
      width: 90,
      cell: ({ replica }) => `${replica?.version}${replica?.version === version ? "" : ", old"}`,
    },
    { title: "Node", minor: true, cell: ({ node, replica }) => `${node}:${replica?.port}` },
    { title: "Started", minor: true, cell: ({ startedAt }) => <Time at={startedAt} distance /> },
    { title: "Notes", minor: true, cell: ({ message }) => message },
  ];
  return (
    <Panel title="Replicas">
      <Facts facts={facts} />
      <Loaded live={tasks}>
        {(found) => {
          const rows = found.flatMap(({ index, attempts }) =>
            attempts.slice(-1).map((attempt) => ({ ...attempt, index })),
          );
          if (rows.length === 0) return <Empty>No replica is running.</Empty>;
          return <Table label="Replicas" columns={columns} rows={rows} keyOf={({ id }) => id} />;
        }}
      </Loaded>
    </Panel>
  );
}

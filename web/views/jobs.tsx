import type { ReactNode } from "react";
import type { JobView, QueueView } from "../../src/model/wire/views.ts";
import { describeAmounts, runTime } from "../../src/wording/values.ts";
import { useLive } from "../api/live.ts";
import { session } from "../api/session.ts";
import { Choice, Empty, Filter, Heading, Loaded, Progress, State, Time } from "../components/basics.tsx";
import { useDebounced, useNow } from "../components/hooks.ts";
import { type Column, Table } from "../components/table.tsx";
import { Link, setQuery, useAddress, withQuery } from "../state/router.tsx";

const PAGE = 200;

function tasksOf(job: JobView): ReactNode {
  if (job.service) return `${job.service.ready} of ${job.service.replicas} ready`;
  return job.schedule ? `${job.schedule.runs} runs` : <Progress job={job} />;
}

const COLUMNS: Column<JobView>[] = [
  {
    title: "Job",
    cell: ({ id, name, kind }) => (
      <>
        <Link to={`/jobs/${id}`} title={name}>
          <span className="muted">{id}</span> {name}
        </Link>
        {kind !== "batch" && <span className="tag">{kind}</span>}
      </>
    ),
  },
  { title: "State", width: 112, cell: ({ state }) => <State state={state} /> },
  { title: "Tasks", width: 150, minor: true, cell: tasksOf },
  { title: "User", width: 100, minor: true, cell: ({ user }) => user },
  { title: "Queue", width: 140, minor: true, cell: ({ queue }) => queue.replace(/^root\./, "") },
  { title: "Submitted", width: 110, minor: true, cell: ({ submittedAt }) => <Time at={submittedAt} distance /> },
  { title: "Ran for", width: 84, minor: true, cell: runTime },
  {
    title: "Reason, or needs",
    minor: true,
    cell: (job) =>
      (job.state !== "running" && job.reason) || <span className="muted">{describeAmounts(job.resources)}</span>,
  },
];

export function JobTable({ jobs }: { jobs: JobView[] }): ReactNode {
  useNow();
  return <Table label="Jobs" columns={COLUMNS} rows={jobs} keyOf={({ id }) => id} />;
}

export function JobsView(): ReactNode {
  const { query } = useAddress();
  const [state, user, queue, before] = ["state", "user", "queue", "before"].map((name) => query.get(name));
  const search = useDebounced(query.get("search")?.trim(), 200);
  const jobs = useLive<JobView[]>(withQuery("/jobs", { search, state, user, queue, before, limit: PAGE }));
  const queues = useLive<QueueView[]>("/queues").data ?? [];
  const me = session.get()?.user.name ?? "";
  const oldest = jobs.data?.[PAGE - 1]?.id;
  const pageBefore = (id?: number): string => withQuery("/jobs", { search, state, user, queue, before: id });
  return (
    <>
      <Heading title="Jobs">
        <Filter name="search" label="Search names and users" />
        <Choice
          name="state"
          label="State"
          options={{
            "": "All",
            "running,stopping": "Running",
            "pending,suspended": "Waiting",
            failed: "Failed",
            succeeded: "Succeeded",
          }}
        />
        <Choice
          name="user"
          label="User"
          options={{ "": "Everyone", [user || me]: user && user !== me ? user : "Mine" }}
        />
        <select aria-label="Queue" value={queue ?? ""} onChange={({ target }) => setQuery({ queue: target.value })}>
          <option value="">All queues</option>
          {queues.slice(1).map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Heading>
      <div className="panel fill">
        <Loaded live={jobs}>
          {(rows) => {
            if (rows.length > 0) return <JobTable jobs={rows} />;
            if (query.size > 0) return <Empty>No job matches.</Empty>;
            return <Empty command="berth submit -- sleep 60">There are no jobs yet. Start one:</Empty>;
          }}
        </Loaded>
        {(before || oldest) && (
          <footer>
            {before && <Link to={pageBefore()}>Newest</Link>}
            {oldest && <Link to={pageBefore(oldest)}>Older</Link>}
          </footer>
        )}
      </div>
    </>
  );
}

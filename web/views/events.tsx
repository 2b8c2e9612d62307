import type { ReactNode } from "react";
import type { EventView } from "../../src/model/wire/views.ts";
import { localTime } from "../../src/wording/values.ts";
import { useLive } from "../api/live.ts";
import { Empty, Filter, Heading, Loaded, Time } from "../components/basics.tsx";
import { type Column, Table } from "../components/table.tsx";
import { Link, useAddress, withQuery } from "../state/router.tsx";

const COLUMNS: Column<EventView>[] = [
  { title: "When", width: 104, cell: ({ at }) => <Time at={at} distance /> },
  { title: "Time", width: 164, minor: true, cell: ({ at }) => <span className="muted">{localTime(at)}</span> },
  { title: "Type", width: 180, minor: true, cell: ({ type }) => type },
  {
    title: "What happened",
    cell: ({ job, message }) =>
      typeof job === "number" ? (
        <Link to={`/jobs/${job}`} title={message}>
          {message}
        </Link>
      ) : (
        message
      ),
  },
];

export function Events({ job, part = "" }: { job?: number; part?: string }): ReactNode {
  return (
    <Loaded live={useLive<EventView[]>(withQuery("/events", { job }))}>
      {(events) => {
        const rows = events.filter(({ type, message }) => `${type} ${message}`.toLowerCase().includes(part)).reverse();
        if (rows.length === 0)
          return <Empty command="berth events">None of the latest 1,000 events matches. To go further back:</Empty>;
        return <Table label="Events" columns={COLUMNS} rows={rows} keyOf={({ seq }) => seq} />;
      }}
    </Loaded>
  );
}

export function EventsView(): ReactNode {
  const part = useAddress().query.get("match")?.trim().toLowerCase();
  return (
    <>
      <Heading title="Events">
        <Filter name="match" label="Filter the latest 1,000" />
      </Heading>
      <div className="panel fill">
        <Events part={part} />
      </div>
    </>
  );
}

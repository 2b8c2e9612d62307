import { type ReactNode, useState } from "react";
import type { ReservationView } from "../../src/model/wire/views.ts";
import { describeAmounts, roughDuration } from "../../src/wording/values.ts";
import { useLive } from "../api/live.ts";
import { send } from "../api/request.ts";
import { useRights } from "../api/session.ts";
import { Choice, Empty, Heading, Loaded, State, Time } from "../components/basics.tsx";
import { Action } from "../components/dialog.tsx";
import { few } from "../components/format.ts";
import { type Column, Table } from "../components/table.tsx";
import { useAddress, withQuery } from "../state/router.tsx";
import { Reserve, SOONEST } from "./reserve.tsx";

function Cancel({ reservation: { name, owner, windows } }: { reservation: ReservationView }): ReactNode {
  if (!useRights()(owner) || windows === 0) return null;
  const cancel = (): Promise<unknown> => send("DELETE", `/reservations/${encodeURIComponent(name)}`);
  return (
    <Action label="Cancel" title={`Cancel ${name}?`} verb="Cancel it" danger act={cancel}>
      <p>Its nodes will be free for other work.</p>
    </Action>
  );
}

const COLUMNS: Column<ReservationView>[] = [
  { title: "Name", cell: ({ name }) => name },
  {
    title: "State",
    width: 108,
    cell: ({ state, degraded, windows }) => <State state={degraded && windows > 0 ? "degraded" : state} />,
  },
  { title: "Opens", cell: ({ start }) => <Time at={start} /> },
  {
    title: "Lasts",
    width: 84,
    minor: true,
    cell: ({ start, end }) => roughDuration(Date.parse(end) - Date.parse(start)),
  },
  { title: "Repeats", minor: true, cell: ({ repeat, windows }) => repeat && `${repeat.cron} (${windows} to go)` },
  {
    title: "Nodes",
    minor: true,
    cell: ({ nodes, resources }) => (resources ? `${describeAmounts(resources)} of ` : "") + few(nodes, 3),
  },
  {
    title: "For",
    minor: true,
    cell: ({ maintenance, owner, users, groups }) =>
      maintenance ? "maintenance" : few([...new Set([owner, ...users, ...groups])]),
  },
  { title: "Jobs", width: 120, minor: true, cell: ({ jobs }) => few(jobs, 2) },
  { title: "", width: 84, cell: (reservation) => <Cancel reservation={reservation} /> },
];

export function ReservationsView(): ReactNode {
  const all = useAddress().query.has("all");
  const reservations = useLive<ReservationView[]>(withQuery("/reservations", { all }));
  const [reserving, setReserving] = useState(false);
  return (
    <>
      <Heading title="Reservations">
        <Choice name="all" label="Which" options={{ "": "Current", true: "Ended too" }} />
        <button type="button" className="primary last" onClick={() => setReserving(true)}>
          Reserve…
        </button>
      </Heading>
      <div className="panel fill">
        <Loaded live={reservations}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Reservations" columns={COLUMNS} rows={rows} keyOf={({ id }) => id} />
            ) : (
              <Empty command="berth reserve --name demo --start earliest --duration 1h --nodes 1">
                Nothing is reserved. Drag over free space in the timeline, or type:
              </Empty>
            )
          }
        </Loaded>
      </div>
      {reserving && <Reserve draft={SOONEST} close={() => setReserving(false)} />}
    </>
  );
}

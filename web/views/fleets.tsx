import type { ReactNode } from "react";
import type { FleetView } from "../../src/model/wire/views.ts";
import { useLive } from "../api/live.ts";
import { Empty, ErrorMessage, Facts, Heading, Loaded, Panel, State, Time } from "../components/basics.tsx";
import { type Column, Table } from "../components/table.tsx";
import { Link, withQuery } from "../state/router.tsx";

const COLUMNS: Column<FleetView["nodes"][number]>[] = [
  { title: "Node", cell: ({ name }) => <Link to={withQuery("/nodes", { match: name })}>{name}</Link> },
  { title: "State", width: 124, cell: ({ state }) => <State state={state} /> },
  { title: "Since", width: 120, cell: ({ since }) => <Time at={since} distance /> },
  { title: "Host", minor: true, cell: ({ hostname }) => hostname },
  { title: "Kept for results of jobs", minor: true, cell: ({ leftResults }) => leftResults.join(", ") },
];

function Fleet({ fleet }: { fleet: FleetView }): ReactNode {
  const { name, kind, provider, nodes, min, max, retryAt } = fleet;
  const facts = {
    Kind: kind === "ssh" ? "SSH hosts" : "Elastic",
    Provider: provider,
    Nodes: nodes.length,
    "At least": min,
    "At most": max,
    "Next try": retryAt && <Time at={retryAt} distance />,
  };
  return (
    <Panel title={name} tools={<State state={fleet.state} />}>
      <Facts facts={facts} />
      <ErrorMessage text={fleet.error ?? undefined} />
      {nodes.length > 0 && (
        <Table label={`Nodes of ${name}`} columns={COLUMNS} rows={nodes} keyOf={(node) => node.name} />
      )}
    </Panel>
  );
}

export function FleetsView(): ReactNode {
  const none = (
    <div className="panel">
      <Empty command="berth apply -f fleet.yaml">
        There are no fleets. One sets up SSH hosts, or starts machines as work needs them:
      </Empty>
    </div>
  );
  return (
    <>
      <Heading title="Fleets" />
      <Loaded live={useLive<FleetView[]>("/fleets")}>
        {(fleets) => (fleets.length > 0 ? fleets.map((fleet) => <Fleet key={fleet.name} fleet={fleet} />) : none)}
      </Loaded>
    </>
  );
}

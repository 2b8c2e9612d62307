import { type ReactNode, useMemo } from "react";
import type { NodeView } from "../../src/model/views.ts";
import { useLive } from "../api/live.ts";
import { send } from "../api/request.ts";
import { useRights } from "../api/session.ts";
import { Choice, Empty, Filter, Heading, Loaded, Meter, State } from "../parts/basics.tsx";
import { Action } from "../parts/dialog.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Link, useAddress, withQuery } from "../router.tsx";
import { number, RESOURCES } from "../words.ts";
import { RotateJoinToken } from "./join-token.tsx";

function notesOn({ name, fleet, gpus, labels, reservations, standing }: NodeView): string {
  return [
    standing.probation > 0 && "on probation",
    ...reservations.map((reservation) => `reserved for ${reservation}`),
    fleet && `fleet ${fleet}`,
    gpus[0]?.model,
    ...Object.entries(labels).map((pair) => pair[1] !== name && pair.join("=")),
  ]
    .filter(Boolean)
    .join(" · ");
}

const COLUMNS: Column<NodeView>[] = [
  { title: "Node", cell: ({ name }) => <Link to={withQuery("/", { match: name })}>{name}</Link> },
  { title: "State", width: 124, cell: ({ state }) => <State state={state} /> },
  ...Object.entries(RESOURCES).map(
    ([name, title]): Column<NodeView> => ({
      title,
      width: name === "memory" ? 170 : 130,
      minor: true,
      cell: ({ used, capacity }) => <Meter resource={name} used={used[name]} of={capacity[name]} />,
    }),
  ),
  { title: "Tasks", width: 64, minor: true, cell: ({ attempts }) => number(attempts) },
  { title: "Notes", minor: true, cell: notesOn },
];

function Drain({ node: { name, state } }: { node: NodeView }): ReactNode {
  const path = `/nodes/${encodeURIComponent(name)}`;
  if (state === "draining" || state === "drained") {
    return (
      <Action
        key="undrain"
        label="Undrain"
        title={`Undrain ${name}?`}
        verb="Undrain"
        act={() => send("POST", `${path}/undrain`)}
      >
        <p>It will be given work again.</p>
      </Action>
    );
  }
  return (
    <Action
      label="Drain"
      title={`Drain ${name}?`}
      verb="Drain"
      act={(fields) => send("POST", `${path}/drain`, { force: fields.has("force") })}
    >
      <p>It will be given no more work.</p>
      <label className="check">
        <input type="checkbox" name="force" /> Also stop and requeue what runs there
      </label>
    </Action>
  );
}

const WITH_DRAIN = [...COLUMNS, { title: "", width: 92, cell: (node: NodeView) => <Drain node={node} /> }];

export function NoNodes(): ReactNode {
  return (
    <Empty command={`berth agent --server ${location.origin} --token-file join.token --data-dir DIR`}>
      There are no nodes yet. Start an agent on each machine:
    </Empty>
  );
}

export function NodesView(): ReactNode {
  const { query } = useAddress();
  const admin = useRights()();
  const nodes = useLive<NodeView[]>("/nodes");
  const [part, unready] = [query.get("match")?.trim().toLowerCase() ?? "", query.has("unready")];
  const rows = useMemo(() => {
    const matches = (node: NodeView): boolean => `${node.name} ${notesOn(node)}`.toLowerCase().includes(part);
    return (nodes.data ?? []).filter((node) => (!unready || node.state !== "ready") && (!part || matches(node)));
  }, [nodes.data, part, unready]);
  return (
    <>
      <Heading title="Nodes">
        <Filter name="match" label="Name, fleet or label" />
        <Choice
          name="unready"
          label="State"
          options={[
            ["", "All"],
            ["true", "Not ready"],
          ]}
        />
        {nodes.data && (
          <span className="muted">
            {number(rows.length)} of {number(nodes.data.length)}
          </span>
        )}
        {admin && <RotateJoinToken />}
      </Heading>
      <div className="panel fill">
        <Loaded live={nodes}>
          {(all) => {
            if (rows.length === 0) return all.length === 0 ? <NoNodes /> : <Empty>No node matches.</Empty>;
            return (
              <Table label="Nodes" columns={admin ? WITH_DRAIN : COLUMNS} rows={rows} keyOf={({ name }) => name} />
            );
          }}
        </Loaded>
      </div>
    </>
  );
}

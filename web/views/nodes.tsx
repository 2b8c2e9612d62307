import { type ReactNode, useMemo } from "react";
import { describeOpenTo } from "../../src/model/node/access.ts";
import type { NodeView } from "../../src/model/wire/views.ts";
import { useLive } from "../api/live.ts";
import { send } from "../api/request.ts";
import { useRights } from "../api/session.ts";
import { Choice, Empty, Filter, Heading, Loaded, Meter, State } from "../components/basics.tsx";
import { Action } from "../components/dialog.tsx";
import { number, RESOURCES } from "../components/format.ts";
import { type Column, Table } from "../components/table.tsx";
import { Link, useAddress, withQuery } from "../state/router.tsx";

function notesOn({ name, fleet, gpus, labels, reservations, standing, access }: NodeView): string {
  return [
    access !== "everyone" && `only for ${describeOpenTo(access)}`,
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

function Access({ node: { name, sharedAccount, rejoined, access } }: { node: NodeView }): ReactNode {
  if (!sharedAccount && !rejoined) return null;
  const [verb, outcome] =
    access === "everyone"
      ? ["Close", "It will be given only administrators' work. What runs there goes on."]
      : ["Open", "It will be given everyone's work."];
  const act = (): Promise<unknown> => send("POST", `/nodes/${verb.toLowerCase()}`, { nodes: [name] });
  return (
    <Action key={verb} label={verb} title={`${verb} ${name}?`} verb={verb} act={act}>
      <p>{outcome}</p>
      {sharedAccount && <p>Its agent has no root, so users' tasks can read each other's files.</p>}
      {rejoined && <p>It joined under a removed node's name, and may be that machine.</p>}
    </Action>
  );
}

function RotateJoinToken(): ReactNode {
  const rotate = (): Promise<unknown> => send("POST", "/tokens/join/rotate");
  return (
    <Action label="Rotate join token" title="Rotate the join token?" verb="Rotate" danger act={rotate}>
      <p>No machine will be able to join with the present one. Nodes that have joined are not affected.</p>
      <p>The new one is not shown here. You will find it in join.token, in each server's data directory.</p>
    </Action>
  );
}

const DRAIN: Column<NodeView> = { title: "", width: 92, cell: (node) => <Drain node={node} /> };
const WITH_DRAIN = [...COLUMNS, DRAIN];
const WITH_ACCESS = [
  ...COLUMNS,
  { title: "Access", width: 80, cell: (node: NodeView) => <Access node={node} /> },
  DRAIN,
];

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
        <Choice name="unready" label="State" options={{ "": "All", true: "Not ready" }} />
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
            const forAdmin = all.some((node) => node.sharedAccount || node.rejoined) ? WITH_ACCESS : WITH_DRAIN;
            return <Table label="Nodes" columns={admin ? forAdmin : COLUMNS} rows={rows} keyOf={({ name }) => name} />;
          }}
        </Loaded>
      </div>
    </>
  );
}

import type { ReactNode } from "react";
import type { TaskView } from "../../../src/model/wire/views.ts";
import { State } from "../../components/basics.tsx";
import { type Column, Table } from "../../components/table.tsx";

type Verification = NonNullable<TaskView["verification"]>;

export function Votes({ verification: { needed, votes, accepted } }: { verification: Verification }): ReactNode {
  const winner = votes.find(({ attempt }) => attempt === accepted);
  const outcome = ({ attempt, digest }: Verification["votes"][number]): ReactNode => {
    if (!winner) return <State state="waiting" label="undecided" />;
    if (digest !== winner.digest) return <State state="failed" label="outvoted" />;
    return <State state="succeeded" label={attempt === accepted ? "accepted" : "agrees"} />;
  };
  const columns: Column<Verification["votes"][number]>[] = [
    { title: "Attempt", width: 84, minor: true, cell: ({ attempt }) => attempt },
    { title: "Vote", width: 116, cell: outcome },
    { title: "Node", cell: ({ node }) => node },
    { title: "Result's digest", cell: ({ digest }) => <code title={digest}>{digest.slice(0, 12)}</code> },
    { title: "Exit", width: 56, minor: true, cell: ({ exitCode }) => exitCode },
  ];
  return (
    <>
      <header>
        <h2>Votes</h2>
        <span className="muted">
          {needed > 1 ? `${needed} nodes must agree` : "This task is not among those checked"}
        </span>
      </header>
      {votes.length > 0 && <Table label="Votes" columns={columns} rows={votes} keyOf={({ attempt }) => attempt} />}
    </>
  );
}

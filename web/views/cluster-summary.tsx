import type { ReactNode } from "react";
import type { Overview } from "../../src/model/wire/web-api.ts";
import { Facts } from "../components/basics.tsx";
import { byTime, number } from "../components/format.ts";
import { Link } from "../state/router.tsx";

function describeFreeGpus({ freeGpus: [now, ...later], used }: Overview): string {
  const byMinute = new Map(later.map(({ at, count }) => [byTime(at), count]));
  const steps = [...byMinute].slice(0, 2).map(([time, count]) => `${number(count)} ${time}`);
  const unknown = later.length === 0 && (used.gpus ?? 0) > 0 ? ["the rest have no time limit or are reserved"] : [];
  return [`${number(now?.count ?? 0)} now`, ...steps, ...unknown].join(", ");
}

/** What is running, what waits, and when GPUs are free. */
export function ClusterSummary({ overview }: { overview: Overview | undefined }): ReactNode {
  if (!overview) return <div className="cluster-summary" />;
  const { nodes, submitters, capacity, used } = overview;
  const tasks = (state: "running" | "waiting"): string =>
    number(submitters.reduce((sum, each) => sum + each[state], 0));
  const facts = {
    "Tasks running": <Link to="/jobs?state=running,stopping">{tasks("running")}</Link>,
    "Tasks waiting": <Link to="/jobs?state=pending,suspended">{tasks("waiting")}</Link>,
    "Nodes ready": (
      <Link to="/nodes">
        {number(nodes.usable)} of {number(nodes.total)}
      </Link>
    ),
    "CPUs in use": `${number(used.cpus ?? 0)} of ${number(capacity.cpus ?? 0)}`,
    [`Free GPUs, of ${number(capacity.gpus ?? 0)}`]: Boolean(capacity.gpus) && describeFreeGpus(overview),
  };
  return (
    <div className="cluster-summary">
      <Facts facts={facts} />
    </div>
  );
}

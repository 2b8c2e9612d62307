import type { ReactNode } from "react";
import { type Amounts, dominantShare } from "../../src/model/base/resources.ts";
import type { QueueView } from "../../src/model/wire/views.ts";
import type { Overview, UseOverTime } from "../../src/model/wire/web-api.ts";
import { describeAmounts } from "../../src/wording/values.ts";
import { useLive } from "../api/live.ts";
import { Bar, Choice, Empty, Heading, Loaded, Panel } from "../components/basics.tsx";
import { number, quantity, RESOURCES } from "../components/format.ts";
import { type Column, Table } from "../components/table.tsx";
import { Link, useAddress, withQuery } from "../state/router.tsx";
import { ClusterSummary } from "./cluster-summary.tsx";
import { UseChart } from "./use-chart.tsx";

type Resource = keyof typeof RESOURCES;

function resourcesOf(capacity: Amounts): Resource[] {
  return (Object.keys(RESOURCES) as Resource[]).filter((name) => name === "cpus" || capacity[name]);
}

/** The bar ends at the queue's maximum, or else at the cluster's capacity, and has a mark at its guarantee. */
function Quota({ queue, resource, capacity }: { queue: QueueView; resource: string; capacity: number }): ReactNode {
  const [used = 0, guaranteed, max] = [queue.used[resource], queue.guaranteed[resource], queue.max[resource]];
  const bounds = [
    guaranteed !== undefined && `${quantity(resource, guaranteed)} guaranteed`,
    max !== undefined && `${quantity(resource, max)} max`,
  ];
  return (
    <span className="meter">
      {quantity(resource, used)} <span className="muted">{bounds.map((bound) => bound && ` · ${bound}`)}</span>
      <Bar part={used} whole={max ?? capacity} mark={guaranteed} />
    </span>
  );
}

function Queues({ capacity }: { capacity: Amounts }): ReactNode {
  const columns: Column<QueueView>[] = [
    {
      title: "Queue",
      cell: ({ name, state }) => (
        <Link
          to={withQuery("/jobs", { queue: name })}
          title={name}
          style={{ marginLeft: 14 * (name.split(".").length - 1) }}
        >
          {name.split(".").at(-1)}
          {state === "draining" && <span className="tag">draining</span>}
        </Link>
      ),
    },
    ...resourcesOf(capacity).map(
      (name): Column<QueueView> => ({
        title: RESOURCES[name],
        width: 230,
        minor: name !== "cpus",
        cell: (queue) => <Quota queue={queue} resource={name} capacity={capacity[name] ?? 0} />,
      }),
    ),
    { title: "Live jobs", width: 90, minor: true, cell: ({ jobs }) => number(jobs) },
    { title: "Order", width: 100, minor: true, cell: ({ leaf, order }) => leaf && order },
  ];
  return (
    <Panel title="Queues">
      <Loaded live={useLive<QueueView[]>("/queues")}>
        {(queues) => <Table label="Queues" columns={columns} rows={queues} keyOf={({ name }) => name} />}
      </Loaded>
    </Panel>
  );
}

function Submitters({ overview: { submitters, capacity } }: { overview: Overview }): ReactNode {
  const rows = submitters
    .map((each) => ({ ...each, share: dominantShare(each.used, capacity) }))
    .sort((a, b) => b.share - a.share);
  const columns: Column<(typeof rows)[number]>[] = [
    { title: "User", cell: ({ user }) => <Link to={withQuery("/jobs", { user })}>{user}</Link> },
    {
      title: "Dominant share",
      width: 230,
      cell: ({ share }) => (
        <span className="meter">
          {number(100 * share)}%<Bar part={share} whole={1} />
        </span>
      ),
    },
    { title: "Holds", width: 460, minor: true, cell: ({ used }) => describeAmounts(used) },
    { title: "Running", width: 90, minor: true, cell: ({ running }) => number(running) },
    { title: "Waiting", width: 100, minor: true, cell: ({ waiting }) => number(waiting) },
  ];
  return (
    <Panel title="Submitters">
      {rows.length > 0 ? (
        <Table label="Submitters" columns={columns} rows={rows} keyOf={({ user }) => user} />
      ) : (
        <Empty command="berth submit -- sleep 60">Nobody has work here. Start some:</Empty>
      )}
    </Panel>
  );
}

export function OverviewView(): ReactNode {
  const period = useAddress().query.get("period");
  const live = useLive<Overview>("/overview");
  const use = useLive<UseOverTime>(withQuery("/overview/use", { period }));
  const periods = <Choice name="period" label="Period" options={{ "": "Hour", day: "Day", week: "Week" }} />;
  return (
    <>
      <Heading title="Overview" />
      <ClusterSummary overview={live.data} />
      <Loaded live={live}>
        {(overview) => (
          <>
            <Panel title="Use" tools={periods}>
              <div className="charts">
                <Loaded live={use}>
                  {(points) =>
                    resourcesOf(overview.capacity).map((name) => (
                      <UseChart
                        key={name}
                        resource={name}
                        points={points}
                        used={overview.used[name] ?? 0}
                        capacity={overview.capacity[name] ?? 0}
                      />
                    ))
                  }
                </Loaded>
              </div>
            </Panel>
            <Queues capacity={overview.capacity} />
            <Submitters overview={overview} />
          </>
        )}
      </Loaded>
    </>
  );
}

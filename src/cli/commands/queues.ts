import type { Command } from "commander";
import type { AppView, QueueView } from "../../model/wire/views.ts";
import { amount, describeAmounts, localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { report } from "../terminal/output.ts";
import { type Column, printTable, stateColour } from "../terminal/table.ts";

type QueueRow = QueueView & { drawn: string };

function applications({ runningApplications, maxApplications }: QueueView): string | undefined {
  return maxApplications === null ? undefined : `${runningApplications}/${maxApplications}`;
}

const QUEUE_COLUMNS: Column<QueueRow>[] = [
  { title: "JOBS", value: (queue) => queue.jobs, alignRight: true },
  { title: "APPS/MAX", value: applications, optional: true },
  { title: "GUARANTEED", value: (queue) => describeAmounts(queue.guaranteed), optional: true },
  { title: "ORDER", value: (queue) => (queue.leaf ? queue.order : null) },
  { title: "WEIGHT", value: (queue) => (queue.weight === 1 ? null : queue.weight), optional: true },
  { title: "PRIORITY", value: (queue) => queue.priority || null, optional: true },
  {
    title: "NOTE",
    value: (queue) => (queue.state === "draining" ? "draining" : queue.onDemand ? "made on demand" : null),
    optional: true,
  },
];

const APP_COLUMNS: Column<AppView>[] = [
  { title: "APPLICATION", value: (app) => app.id },
  { title: "USER", value: (app) => app.user },
  { title: "GENERATION", value: (app) => app.generation, alignRight: true },
  { title: "STATE", value: (app) => app.state, colour: stateColour },
  { title: "CREATED", value: (app) => localTime(app.createdAt) },
  { title: "COMPLETES", value: (app) => localTime(app.completesAt), optional: true },
];

export function register(program: Command): void {
  clientCommand(program, "queues", "show the tree of queues, with use against quota").action(
    async (options: ClientOptions) => {
      const queues = await (await connect(options)).queues();
      const name: Column<QueueRow> = { title: "QUEUE", value: (queue) => queue.drawn };
      await report(options, queues, () => printTable(tree(queues), [name, ...useColumns(queues), ...QUEUE_COLUMNS]));
    },
  );
  clientCommand(program, "apps", "list applications: jobs that share an id")
    .option("--live", "leave out those that have completed")
    .option("-a, --all", "include those that have completed (the default)")
    .action(async (options: ClientOptions & { live?: boolean }) => {
      const apps = await (await connect(options)).apps({ all: !options.live });
      const whenEmpty = "No applications. Start one with: berth submit --app NAME -- COMMAND";
      await report(options, apps, () => printTable(apps, APP_COLUMNS, whenEmpty));
    });
}

/** A column for each resource that any queue uses or limits. */
function useColumns(queues: QueueView[]): Column<QueueRow>[] {
  const named = queues.flatMap(({ used, max }) => [
    ...Object.keys(max),
    ...Object.keys(used).filter((name) => used[name]),
  ]);
  return [...new Set(["cpus", ...named])].map((name) => ({
    title: `${name.toUpperCase()}${queues.some((queue) => name in queue.max) ? "/MAX" : ""}`,
    value: ({ used, max }) =>
      [used[name] ?? 0, max[name] ?? []]
        .flat()
        .map((value) => amount(name, value))
        .join("/"),
    colour: ({ used, max }) => ((used[name] ?? 0) >= (max[name] ?? Number.POSITIVE_INFINITY) ? "yellow" : undefined),
    alignRight: true,
  }));
}

/** Names are whole paths, which is what `--queue` takes. */
function tree(queues: QueueView[]): QueueRow[] {
  const children = new Map<string | null, QueueView[]>();
  for (const queue of queues) children.set(queue.parent, [...(children.get(queue.parent) ?? []), queue]);
  const below = (parent: string | null, indent: string): QueueRow[] =>
    (children.get(parent) ?? []).flatMap((queue, position, siblings) => {
      const isLast = position === siblings.length - 1;
      const [twig, stem] = parent === null ? ["", ""] : isLast ? ["└─ ", "   "] : ["├─ ", "│  "];
      return [{ ...queue, drawn: indent + twig + queue.name }, ...below(queue.name, indent + stem)];
    });
  return below(null, "");
}

import type { Command } from "commander";
import type { NodeView } from "../../model/views.ts";
import { connect } from "../connect.ts";
import { type ClientOptions, clientCommand } from "../flags.ts";
import { report } from "../output.ts";
import { type Column, printTable } from "../table.ts";
import { amount, pairs, plural, stateColour } from "../words.ts";

const NO_NODES =
  "No nodes have joined. On each machine: berth agent --server URL --token-file join.token --data-dir DIR";

function use({ used, capacity }: NodeView, name: string): string | undefined {
  const all = capacity[name];
  return all ? `${amount(name, used[name] ?? 0)}/${amount(name, all)}` : undefined;
}

function gpus(node: NodeView): string | undefined {
  const models = new Set(node.gpus.flatMap((gpu) => gpu.model ?? []));
  return use(node, "gpus")?.concat(...[...models].map((model) => ` ${model}`));
}

function otherResources(node: NodeView): string {
  return Object.keys(node.capacity)
    .filter((name) => !["cpus", "memory", "gpus"].includes(name))
    .map((name) => `${name} ${use(node, name) ?? 0}`)
    .join(", ");
}

function standing({ standing: { agreed, outvoted, probation } }: NodeView): string | undefined {
  if (agreed + outvoted === 0) return undefined;
  return `${agreed} agreed, ${outvoted} outvoted${probation > 0 ? `; on probation for ${probation} more` : ""}`;
}

const COLUMNS: Column<NodeView>[] = [
  { title: "NODE", value: (node) => node.name },
  { title: "STATE", value: (node) => node.state, colour: stateColour },
  { title: "TASKS", value: (node) => node.attempts, alignRight: true },
  { title: "CPUS", value: (node) => use(node, "cpus"), alignRight: true },
  { title: "MEMORY", value: (node) => use(node, "memory"), alignRight: true },
  { title: "BLOCKS", value: ({ blocks }) => blocks && `${blocks.used}/${blocks.total}`, optional: true },
  { title: "GPUS", value: gpus, optional: true },
  { title: "RESOURCES", value: otherResources, optional: true },
  { title: "RUNTIME", value: (node) => node.runtime, optional: true },
  { title: "FLEET", value: (node) => node.fleet, optional: true },
  { title: "LABELS", value: (node) => pairs(node.labels), optional: true },
  { title: "RESERVED BY", value: (node) => node.reservations.join(","), optional: true },
  { title: "STANDING", value: standing, optional: true },
  { title: "NOTE", value: (node) => (node.enforcesMemory ? null : "memory limits not enforced"), optional: true },
];

export function register(program: Command): void {
  clientCommand(program, "nodes", "list the nodes, with use against capacity").action(
    async (options: ClientOptions) => {
      const nodes = await (await connect(options)).nodes();
      await report(options, nodes, () => printTable(nodes, COLUMNS, NO_NODES));
    },
  );

  const node = program.command("node").description("drain, undrain or remove a node");
  clientCommand(node, "drain <name>", "start nothing more there")
    .option("--force", "stop its tasks too, and requeue them")
    .action(async (name: string, options: ClientOptions & { force?: boolean }) => {
      const view = await (await connect(options)).drainNode(name, { force: options.force });
      const fate = options.force ? "being stopped and requeued" : "left to finish";
      const tasks = view.attempts > 0 ? `, with ${plural(view.attempts, "task")} ${fate}` : "";
      await report(options, view, `node ${view.name} is ${view.state}${tasks}`);
    });
  clientCommand(node, "undrain <name>", "let work start there again").action(
    async (name: string, options: ClientOptions) => {
      const view = await (await connect(options)).undrainNode(name);
      await report(options, view, `node ${view.name} is ${view.state}`);
    },
  );
  clientCommand(node, "remove <name>", "forget a node, and free its name").action(
    async (name: string, options: ClientOptions) => {
      await report(options, await (await connect(options)).removeNode(name), `node ${name} is removed`);
    },
  );
}

import type { Command } from "commander";
import { counted } from "../../model/base/words.ts";
import { describeOpenTo } from "../../model/node/access.ts";
import type { RemoveNodeQuery } from "../../model/wire/api.ts";
import type { NodeView } from "../../model/wire/views.ts";
import { amount, pairs } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { list } from "../input/flags.ts";
import { inform, report } from "../terminal/output.ts";
import { type Column, printTable, stateColour } from "../terminal/table.ts";

const NO_NODES =
  "No nodes have joined. On each machine: berth agent --server URL --token-file join.token --data-dir DIR";

const JOIN_TOKEN_STILL_VALID =
  "whoever has the join token can still add a new node; if you do not trust this machine, run: berth token rotate join";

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
  { title: "ONLY FOR", value: ({ access }) => (access === "everyone" ? null : describeOpenTo(access)), optional: true },
  { title: "RESERVED BY", value: (node) => node.reservations.join(","), optional: true },
  { title: "STANDING", value: standing, optional: true },
  { title: "NOTE", value: (node) => (node.enforcesMemory ? null : "memory limits not enforced"), optional: true },
];

interface AccessOptions extends ClientOptions {
  to?: string[];
  fleet?: string[];
}

function reportAccess(options: AccessOptions, nodes: NodeView[]): Promise<void> {
  const lines = nodes.map(({ name, sharedAccount, rejoined, access }) =>
    sharedAccount || rejoined
      ? `node ${name} takes the work of ${describeOpenTo(access)}${sharedAccount ? ", all under one account" : ""}`
      : `node ${name} keeps users apart, so it takes everyone's work`,
  );
  const later = options.fleet?.map((name) => `nodes that join the fleet ${name} later will follow suit`) ?? [];
  return report(options, nodes, [...lines, ...later].join("\n"));
}

export function register(program: Command): void {
  clientCommand(program, "nodes", "list the nodes, with use against capacity").action(
    async (options: ClientOptions) => {
      const nodes = await (await connect(options)).nodes();
      await report(options, nodes, () => printTable(nodes, COLUMNS, NO_NODES));
    },
  );

  const node = program.command("node").description("drain, undrain, open, close, replace or remove a node");
  clientCommand(node, "drain <name>", "start nothing more there")
    .option("--force", "stop its tasks too, and requeue them")
    .action(async (name: string, options: ClientOptions & { force?: boolean }) => {
      const view = await (await connect(options)).drainNode(name, { force: options.force });
      const outcome = options.force ? "being stopped and requeued" : "left to finish";
      const tasks = view.attempts > 0 ? `, with ${counted(view.attempts, "task")} ${outcome}` : "";
      await report(options, view, `node ${view.name} is ${view.state}${tasks}`);
    });
  clientCommand(node, "undrain <name>", "let work start there again").action(
    async (name: string, options: ClientOptions) => {
      const view = await (await connect(options)).undrainNode(name);
      await report(options, view, `node ${view.name} is ${view.state}`);
    },
  );
  clientCommand(node, "open [names...]", "give users' work to nodes that cannot keep them apart")
    .option("--to <users>", "only these users, and those named before (default: everyone)", list)
    .option("--fleet <names>", "all the nodes of these fleets, later ones too", list)
    .action(async (nodes: string[], options: AccessOptions) => {
      const berth = await connect(options);
      await reportAccess(options, await berth.openNodes({ nodes, fleets: options.fleet, to: options.to }));
    });
  clientCommand(node, "close [names...]", "give such nodes only administrators' work again")
    .option("--fleet <names>", "all the nodes of these fleets, later ones too", list)
    .action(async (nodes: string[], options: AccessOptions) =>
      reportAccess(options, await (await connect(options)).closeNodes({ nodes, fleets: options.fleet })),
    );
  clientCommand(node, "remove <name>", "end a node's credential, and free its name")
    .option("--force", "even if it has tasks, which are then lost")
    .action(async (name: string, options: ClientOptions & RemoveNodeQuery) => {
      const removed = await (await connect(options)).removeNode(name, { force: options.force });
      await report(options, removed, `node ${name} is removed`);
      inform(JOIN_TOKEN_STILL_VALID);
    });
  clientCommand(node, "token <name>", "print a token with which one machine can take that node's place").action(
    async (name: string, options: ClientOptions) => {
      const reply = await (await connect(options)).nodeToken(name);
      await report(options, reply, reply.token);
    },
  );
}

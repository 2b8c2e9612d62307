import type { Command } from "commander";
import type { Berth } from "../../client/berth.ts";
import type { Document } from "../../formats/read.ts";
import { counted } from "../../model/base/words.ts";
import type { FleetView } from "../../model/wire/views.ts";
import { localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { warnIfClosed } from "../fleets/closed-nodes.ts";
import { note, report } from "../terminal/output.ts";
import { type Column, printTable, stateColour } from "../terminal/table.ts";

type FleetNode = FleetView["nodes"][number];

const NO_FLEETS = "There are no fleets. `berth apply -f FILE` creates one.";

/** `3 busy, 1 joining`. */
function countByState({ nodes }: FleetView): string {
  const counts = new Map<string, number>();
  for (const { state } of nodes) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${state}`).join(", ") || "none";
}

function size({ min, max, nodes }: FleetView): string {
  return min === max ? String(max ?? nodes.length) : `${min}..${max}`;
}

const COLUMNS: Column<FleetView>[] = [
  { title: "FLEET", value: (fleet) => fleet.name },
  { title: "PROVIDER", value: (fleet) => fleet.provider ?? fleet.kind },
  { title: "STATE", value: (fleet) => fleet.state, colour: stateColour },
  { title: "SIZE", value: size, alignRight: true },
  { title: "NODES", value: countByState },
  { title: "ERROR", value: (fleet) => fleet.error, optional: true },
];

const NODE_COLUMNS: Column<FleetNode & { fleet: string }>[] = [
  { title: "FLEET", value: (node) => node.fleet },
  { title: "NODE", value: (node) => node.name },
  { title: "HOST", value: (node) => node.hostname, optional: true },
  { title: "STATE", value: (node) => node.state },
  { title: "SINCE", value: (node) => localTime(node.since) },
  { title: "RESULTS OF JOBS", value: (node) => node.leftResults.join(", ") || null, optional: true },
];

/** Such a node stays, and may cost money, until someone acts. */
function noteLeftResults(nodes: FleetNode[]): void {
  for (const { name, state, leftResults } of nodes) {
    if (state !== "leaving" || leftResults.length === 0) continue;
    note(
      `${name} stays while it has the only copy of results of job ${leftResults.join(", ")}. Fetch them with \`berth files ID --to DIR\`, or give them up with \`berth files ID --discard\` or \`berth node remove ${name}\`.`,
    );
  }
}

export function register(program: Command): void {
  clientCommand(program, "fleets", "list the fleets")
    .option("--nodes", "list their nodes, with those that have yet to join")
    .action(list);

  const fleet = program.command("fleet").description("remove a fleet");
  clientCommand(fleet, "remove <name>", "let its tasks finish, then destroy its instances or dismiss its hosts").action(
    async (name: string, options: ClientOptions) => {
      const view = await (await connect(options)).removeFleet(name);
      const left = view.nodes.length;
      const outcome =
        left === 0 ? "is removed" : `is being removed, with ${counted(left, "node")} to go; see \`berth fleets\``;
      await report(options, view, `fleet ${name} ${outcome}`);
      noteLeftResults(view.nodes);
    },
  );
}

async function list(options: ClientOptions & { nodes?: boolean }): Promise<void> {
  const fleets = await (await connect(options)).fleets();
  const nodes = fleets.flatMap(({ name, nodes }) => nodes.map((node) => ({ fleet: name, ...node })));
  if (options.nodes) await report(options, nodes, () => printTable(nodes, NODE_COLUMNS, "No fleet has any nodes."));
  else await report(options, fleets, () => printTable(fleets, COLUMNS, NO_FLEETS));
  noteLeftResults(nodes);
}

/** One document of `berth apply`. An elastic fleet's instances are not waited for. */
export async function applyFleet(
  berth: Berth,
  options: ClientOptions & { takeOver?: boolean },
  { name, fleet }: Extract<Document, { type: "fleet" }>,
): Promise<[result: object, sentence: string]> {
  if (fleet.kind === "ssh") return (await import("../fleets/ssh.ts")).applySshFleet(berth, options, name, fleet);
  const view = await berth.applyFleet(name, fleet);
  await warnIfClosed(berth, view);
  return [view, `applied the fleet ${name}, of size ${size(view)}; nodes: ${countByState(view)}`];
}

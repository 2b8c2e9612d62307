import type { Berth } from "../../client/berth.ts";
import type { FleetView } from "../../model/wire/views.ts";
import { firstFew } from "../../wording/values.ts";
import { warn } from "../terminal/output.ts";

const HOW_TO_GET_ROOT = {
  ssh: "set `sudo: true` under ssh_config and apply again",
  local: "run the server as root",
  command: "run the start script as root",
};

/** Says if a fleet's nodes take only administrators' work, or if those may that it has yet to make. */
export async function warnIfClosed(berth: Berth, { name, kind, provider, access }: FleetView): Promise<void> {
  const nodes = (await berth.nodes()).filter(({ fleet }) => fleet === name);
  const closed = nodes.filter((node) => node.access === "administrators").map((node) => node.name);
  const remedy = HOW_TO_GET_ROOT[kind === "ssh" ? kind : provider === "local" ? provider : "command"];
  const advice =
    `To keep people apart, ${remedy}. ` +
    `If your users trust each other, \`berth node open --fleet ${name}\` lets them share one account.`;
  if (closed.length > 0) {
    warn(
      `only administrators' work runs on ${firstFew(closed)}, where an agent without root cannot keep people apart. ${advice}`,
    );
  } else if (kind === "elastic" && nodes.length === 0 && access === "administrators") {
    warn(`an instance of ${name} whose agent has no root will take only administrators' work. ${advice}`);
  }
}

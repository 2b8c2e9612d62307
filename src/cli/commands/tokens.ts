import { Argument, type Command } from "commander";
import { CLUSTER_TOKENS, type ClusterTokenKind } from "../../model/base/credentials.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { inform, report } from "../terminal/output.ts";

const NEXT_STEPS: Record<ClusterTokenKind, string> = {
  join: "nodes that have joined do not need it; look in `berth nodes` for any that should not be there",
  bridge: "give it to `berth kube`, and start that again",
  metrics: "give it to Prometheus",
};

export function register(program: Command): void {
  const token = program.command("token").description("replace the join, bridge or metrics token");
  clientCommand(token, "rotate", "print a new token, and end the old one on every server")
    .addArgument(new Argument("<kind>").choices(CLUSTER_TOKENS))
    .action(async (kind: ClusterTokenKind, options: ClientOptions) => {
      const rotated = await (await connect(options)).rotateToken(kind);
      await report(options, rotated, rotated.token ?? `the ${kind} token is replaced`);
      if (!options.json) inform(`the new token is also in each server's ${kind}.token; ${NEXT_STEPS[kind]}`);
    });
}

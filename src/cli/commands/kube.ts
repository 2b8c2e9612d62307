import type { Command } from "commander";
import type { BridgeOptions } from "../../kube/main.ts";
import { list, matching } from "../input/flags.ts";

type Flags = Omit<BridgeOptions, "servers"> & { server: string };

const schedulerName = matching(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  "Use lower-case letters, digits, '.' and '-'.",
);
const namespace = matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, "Use lower-case letters, digits and '-'.");

export function register(program: Command): void {
  program
    .command("kube")
    .description("Schedule a Kubernetes cluster's pods, and run jobs on its nodes")
    .requiredOption("--server <urls>", "the cluster's servers, joined by commas")
    .requiredOption("--token-file <file>", "a copy of the cluster's bridge.token")
    .option("--kubeconfig <file>", "default: $KUBECONFIG, ~/.kube/config, or the pod's service account")
    .option("--scheduler-name <name>", "take the pods with this schedulerName", schedulerName, "berth")
    .option("--job-namespace <name>", "where jobs with an image run as pods (default: the kubeconfig's)", namespace)
    .option("--no-jobs", "only schedule pods; run none of Berth's jobs on Kubernetes")
    .action(async ({ server, ...rest }: Flags) => {
      const { runBridge } = await import("../../kube/main.ts");
      await runBridge({ ...rest, servers: list(server) });
    });
}

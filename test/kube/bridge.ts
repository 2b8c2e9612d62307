import type { TestCluster } from "../support/cluster.ts";
import { Daemon, toArguments } from "../support/daemon.ts";

/** A `berth kube` for a test's cluster, as the shipped Deployment runs it. */
export class TestBridge extends Daemon {
  /** Read at each start. */
  readonly options: Record<string, string>;

  constructor(cluster: TestCluster, kubeconfig: string, name = "bridge") {
    super(cluster.sandbox, name);
    const token = cluster.servers.find((server) => server.hasTokens())!.token("bridge");
    const tokenFile = cluster.sandbox.write("bridge.token", token);
    this.options = { server: cluster.urls, tokenFile, kubeconfig, jobNamespace: "berth-jobs" };
  }

  /** Does not wait for it to connect: there may be no server. */
  async start(): Promise<void> {
    this.spawn(["kube", ...toArguments(this.options)]);
  }

  /** How often a server has accepted it, in all its lives. */
  get connections(): number {
    return this.log().split('"msg":"connected"').length - 1;
  }
}

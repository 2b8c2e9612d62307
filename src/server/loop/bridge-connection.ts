import type { Input } from "../../core/cluster.ts";
import type { Peer } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { BridgeMessage } from "../../model/wire/kube-protocol.ts";
import type { ExitReport } from "../../model/wire/protocol.ts";
import { PeerConnection } from "./peer-connection.ts";

export class BridgeConnection extends PeerConnection implements Peer<BridgeMessage> {
  receive(message: BridgeMessage): void {
    const { connection } = this;
    if (this.phase === "closed") return;
    if (message.type === "ping") this.pinged(message.sentAt);
    else if (message.type === "update") {
      this.host.submit({ type: "kube-update", connection, update: message });
      for (const { attempt } of [...message.pods, ...message.exited])
        if (attempt !== null) this.starts.reported(attempt as AttemptId);
    } else if (message.type === "explain") void this.explain(message.uids);
    else this.greet({ type: "kube-sync", connection, sync: message });
  }

  protected reportOf(exit: ExitReport): Input {
    const nothing = { nodes: [], removedNodes: [], pods: [], removedPods: [], uploads: [], unbound: [], spared: [] };
    return { type: "kube-update", connection: this.connection, update: { ...nothing, exited: [exit] } };
  }

  /** Always answered, since the bridge asks one question at a time. */
  private async explain(uids: string[]): Promise<void> {
    const reasons = await this.host.read((reader) => reader.whyPods(uids));
    if (this.phase !== "closed") this.link.send({ type: "reasons", reasons: reasons.ok ? reasons.value : [] });
  }
}

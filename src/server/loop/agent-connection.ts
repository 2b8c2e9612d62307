import type { Input } from "../../core/cluster.ts";
import type { JoinProof } from "../../model/base/credentials.ts";
import type { Link, Peer } from "../../model/base/host.ts";
import type { ConnectionId } from "../../model/base/ids.ts";
import type { ToBridge } from "../../model/wire/kube-protocol.ts";
import type { AgentMessage, ExitReport } from "../../model/wire/protocol.ts";
import { sha256 } from "../../platform/hash.ts";
import { NodeLimits } from "./node-limits.ts";
import { PeerConnection, type PeerHost } from "./peer-connection.ts";

export class AgentConnection extends PeerConnection implements Peer<AgentMessage> {
  constructor(
    connection: ConnectionId,
    link: Link<ToBridge>,
    host: PeerHost,
    private readonly proof: JoinProof | null,
  ) {
    super(connection, link, host);
  }

  receive(message: AgentMessage): void {
    const { connection } = this;
    if (this.phase === "closed") return;
    if (message.type === "ping") this.pinged(message.sentAt);
    else if (message.type === "report") {
      this.host.submit({ type: "report", connection, report: message });
      for (const { attempt } of [...message.started, ...message.exited]) this.starts.reported(attempt);
    } else {
      const { protocol: _, secret, openFiles, ...rest } = message;
      if (openFiles !== undefined) this.limits = new NodeLimits(openFiles);
      this.greet({
        type: "hello",
        connection,
        greeting: { ...rest, agent: sha256(secret), proof: this.proof },
      });
    }
  }

  protected reportOf(exit: ExitReport): Input {
    return { type: "report", connection: this.connection, report: { started: [], exited: [exit] } };
  }
}

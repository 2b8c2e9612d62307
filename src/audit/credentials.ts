import type { ClusterEvent } from "../model/records/events.ts";
import type { Findings } from "./findings.ts";

/** Checks that no node joins with a credential that a removal has ended (P12). */
export class Credentials {
  /** Each with the event that ended it. */
  private readonly revoked = new Map<string, number>();
  /** By node. Older events do not name the credential. */
  private readonly held = new Map<string, string | undefined>();

  constructor(private readonly findings: Findings) {}

  see(event: ClusterEvent): void {
    if (event.type === "node.removed") {
      this.held.delete(event.node);
      if (event.revoked) this.revoked.set(event.revoked, event.seq);
    } else if (event.type === "node.joined") this.join(event);
  }

  private join({ node, credential, seq }: Extract<ClusterEvent, { type: "node.joined" }>): void {
    // A machine that was renamed keeps its new name when its old one is removed.
    const returns = this.held.has(node) && (this.held.get(node) ?? credential) === credential;
    const revokedSeq = this.revoked.get(credential ?? "");
    if (revokedSeq !== undefined && !returns)
      this.findings.add("P12", `${node} joined with a credential that had been ended`, { events: [revokedSeq, seq] });
    this.held.set(node, credential);
  }
}

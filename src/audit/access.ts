import type { AttemptRecord } from "../model/records/attempt.ts";
import type { ClusterEvent } from "../model/records/events.ts";
import { type JobRecord, publicKind } from "../model/records/job.ts";
import type { Findings } from "./findings.ts";
import type { Nodes } from "./nodes.ts";

/** Checks that nothing starts for a disabled user or on a closed node, and that no ended credential joins (P12). */
export class Access {
  /** Each with the event that says so. Of a user whose events have been pruned, nothing is known. */
  private readonly disabled = new Map<string, number>();
  private readonly ordinary = new Map<string, number>();
  /** The credentials that removals have ended, each with that event. */
  private readonly revoked = new Map<string, number>();
  /** Each node's credential. Older events do not name it. */
  private readonly held = new Map<string, string | undefined>();

  constructor(
    private readonly findings: Findings,
    private readonly nodes: Nodes,
  ) {}

  see(event: ClusterEvent): void {
    if (event.type === "user.disabled") this.disabled.set(event.user, event.seq);
    else if (event.type === "user.enabled" || event.type === "user.removed") this.disabled.delete(event.user);
    else if (event.type === "user.added" || event.type === "user.changed") {
      if (event.admin === false) this.ordinary.set(event.user, event.seq);
      else this.ordinary.delete(event.user);
    } else if (event.type === "node.removed") {
      this.held.delete(event.node);
      if (event.revoked) this.revoked.set(event.revoked, event.seq);
    } else if (event.type === "node.joined") this.checkCredential(event);
  }

  /** Who may make a pod is for Kubernetes to say. */
  checkEnabled(attempt: AttemptRecord, job: JobRecord): void {
    const seq = this.disabled.get(attempt.user);
    if (seq === undefined || publicKind(job) === "pod") return;
    const message = `attempt ${attempt.id} was placed for ${attempt.user}, who was disabled`;
    this.findings.add("P12", message, { events: [seq], attempts: [attempt] });
  }

  checkOpen(attempt: AttemptRecord): void {
    const { joined, opened } = this.nodes.get(attempt.node);
    const seq = this.ordinary.get(attempt.user);
    const to = opened?.to ?? [];
    if (!joined || !(joined.info.sharedAccount || joined.rejoined)) return;
    if (seq === undefined || to === "everyone" || to.includes(attempt.user)) return;
    const message = `attempt ${attempt.id} was placed on ${attempt.node}, which was closed to ${attempt.user}`;
    this.findings.add("P12", message, { events: [joined.seq, opened?.seq, seq], attempts: [attempt] });
  }

  private checkCredential({ node, credential, seq }: Extract<ClusterEvent, { type: "node.joined" }>): void {
    // A machine that was renamed keeps its new name when its old one is removed.
    const returns = this.held.has(node) && (this.held.get(node) ?? credential) === credential;
    const revokedSeq = this.revoked.get(credential ?? "");
    if (revokedSeq !== undefined && !returns)
      this.findings.add("P12", `${node} joined with a credential that had been ended`, { events: [revokedSeq, seq] });
    this.held.set(node, credential);
  }
}

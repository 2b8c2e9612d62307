import type { ClusterEvent } from "../model/records/events.ts";
import type { Findings } from "./findings.ts";
import type { Nodes } from "./nodes.ts";
import type { Reservations } from "./reservations.ts";

type MemberEvent = Extract<ClusterEvent, { type: "fleet.member" }>;

/** Checks that fleets order an instance once (P4), leave none behind (P3), and give up none that is reserved (P6). */
export class Fleets {
  /** The latest news of each member. Of one whose events have been pruned, nothing is known. */
  private readonly members = new Map<string, MemberEvent>();
  /** The names that may never be used again, each with the event that made it so. */
  private readonly destroyed = new Map<string, number>();

  constructor(
    private readonly findings: Findings,
    private readonly nodes: Nodes,
    private readonly reservations: Reservations,
  ) {}

  /** It must come before the nodes and the reservations see the event. */
  see(event: ClusterEvent): void {
    if (event.type === "fleet.member") this.move(event);
    else if (event.type === "node.removed" && event.by.startsWith("the fleet ")) this.checkUnreserved(event);
    else if (event.type === "node.joined" && event.info.fleet && this.destroyed.has(event.node)) {
      const events = [this.destroyed.get(event.node), event.seq];
      this.findings.add("P3", `${event.node} joined after its fleet had given it up`, { events });
    } else if (event.type === "fleet.removed") {
      const left = [...this.members.values()].filter(({ fleet }) => fleet === event.fleet);
      if (left.length === 0) return;
      const message = `the fleet ${event.fleet} was removed, and left ${left.map(({ node }) => node)} behind`;
      this.findings.add("P3", message, { events: [event.seq, ...left.map(({ seq }) => seq)] });
    }
  }

  private move(event: MemberEvent): void {
    const { node, to, seq } = event;
    if (to === "joining" && this.destroyed.has(node))
      this.findings.add("P4", `the instance ${node} was ordered twice`, { events: [this.destroyed.get(node), seq] });
    const present = to === "destroying" || to === "gone" ? this.nodes.find(node) : undefined;
    if (present?.joined) {
      const evidence = { events: [present.joined.seq, seq], attempts: present.attempts.values() };
      this.findings.add("P3", `${node} was given up while it was in the cluster`, evidence);
    }
    if (to === "destroying") this.destroyed.set(node, seq);
    if (to === "gone") this.members.delete(node);
    else this.members.set(node, event);
  }

  /** A node that is lost, or that an administrator has drained, may go whoever has reserved it. */
  private checkUnreserved({ node, seq }: { node: string; seq: number }): void {
    const { lostSeq, drainedSeq } = this.nodes.get(node);
    const names = lostSeq || drainedSeq ? [] : this.reservations.losing(node);
    if (names.length === 0) return;
    const message = `the fleet gave up ${node}, which ${names.join(" and ")} had reserved`;
    this.findings.add("P6", message, { events: [seq] });
  }
}

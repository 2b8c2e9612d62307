import type { Verify } from "../../../model/job/definition.ts";
import type { BallotRecord, Vote } from "../../../model/records/quorum.ts";
import type { Attempt } from "../../state/live/job.ts";
import type { TaskTable } from "../../state/live/task-table.ts";

/** The open ballots that the same nodes have had. */
interface Group {
  key: string;
  excluded: ReadonlySet<string>;
  ballots: Set<Ballot>;
}

export class Ballot {
  readonly copies = new Set<Attempt>();
  /** How it stands in its poll's counts. */
  filed: { wanted: number; idle: boolean; group?: Group } = { wanted: 0, idle: false };

  constructor(readonly record: BallotRecord) {}

  /** The largest set of equal results. */
  get leaders(): Vote[] {
    const { votes } = this.record;
    const sets = votes.map(({ digest }) => votes.filter((vote) => vote.digest === digest));
    return sets.reduce((largest, set) => (set.length > largest.length ? set : largest), []);
  }

  /** No more are started than could all be needed, so none is still running when a result is accepted. */
  get copiesWanted(): number {
    return this.record.verdict ? 0 : this.record.needed - this.leaders.length - this.copies.size;
  }

  /** The nodes that have answered it or are working on it. */
  get nodes(): string[] {
    return [...this.record.votes.map(({ node }) => node), ...[...this.copies].map(({ record }) => record.node)];
  }
}

/** Which copies a verified job wants, and which nodes may take them, at a cost that does not grow with its size. */
export class Poll {
  /** By position: those that are open, and those that are unchecked and so may open again. */
  readonly ballots = new Map<number, Ballot>();
  private readonly groups = new Map<string, Group>();
  private copiesWanted = 0;
  /** Pending tasks that have a ballot. */
  private idle = 0;
  private firstFresh = 0;

  constructor(
    readonly verify: Verify,
    private readonly tasks: TaskTable,
    stored: readonly BallotRecord[],
  ) {
    for (const record of stored) this.file(new Ballot(record));
  }

  /** At least this many. */
  get startsWanted(): number {
    return this.copiesWanted + this.fresh;
  }

  /** Tasks that no node has had, and so any may take. */
  get fresh(): number {
    return this.tasks.counts.pending - this.idle;
  }

  accepts(node: string): boolean {
    return this.fresh > 0 || this.ballotFor(node) !== undefined;
  }

  /** A ballot that is open comes before a fresh task. */
  ballotFor(node: string): Ballot | undefined {
    for (const { excluded, ballots } of this.groups.values())
      if (!excluded.has(node)) return ballots.values().next().value;
    return undefined;
  }

  nextFresh(): number {
    while (this.tasks.stateAt(this.firstFresh) !== "pending" || this.ballots.has(this.firstFresh)) this.firstFresh++;
    return this.firstFresh;
  }

  /** Call it after any change to a ballot or its task. */
  file(ballot: Ballot): void {
    const { position, verdict, needed } = ballot.record;
    const { wanted, idle, group } = ballot.filed;
    if (group?.ballots.delete(ballot) && group.ballots.size === 0) this.groups.delete(group.key);
    const state = this.tasks.stateAt(position);
    ballot.filed = { wanted: ballot.copiesWanted, idle: state === "pending" };
    this.copiesWanted += ballot.filed.wanted - wanted;
    this.idle += Number(ballot.filed.idle) - Number(idle);
    if (verdict && state !== "running" && (needed > 1 || verdict === "cancelled")) this.ballots.delete(position);
    else this.ballots.set(position, ballot);
    if (ballot.filed.wanted <= 0) return;

    const nodes = ballot.nodes.sort();
    const key = nodes.join(" ");
    ballot.filed.group = this.groups.get(key) ?? { key, excluded: new Set(nodes), ballots: new Set() };
    ballot.filed.group.ballots.add(ballot);
    this.groups.set(key, ballot.filed.group);
  }
}

import type { QuorumRecord, Vote } from "../../../model/records/quorum.ts";
import type { Attempt } from "../../state/live/attempt.ts";
import type { JobOf } from "../../state/live/job.ts";
import type { TaskTable } from "../../state/live/task-table.ts";
import type { Unsaved } from "../../state/table.ts";

/** The open quorums that the same nodes have had. */
interface Group {
  key: string;
  excluded: ReadonlySet<string>;
  members: Set<Quorum>;
}

/** The results of one task, until enough of them agree. */
export class Quorum {
  readonly copies = new Set<Attempt>();
  /** How it stands in its job's counts. */
  filed: { wanted: number; idle: boolean; group?: Group } = { wanted: 0, idle: false };

  constructor(readonly record: QuorumRecord) {}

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
export class Quorums {
  /** By position: those that are open, and those that are unchecked and so may open again. */
  readonly byPosition = new Map<number, Quorum>();
  private readonly groups = new Map<string, Group>();
  private readonly tasks: TaskTable;
  private copiesWanted = 0;
  /** Pending tasks that have a quorum. */
  private idle = 0;
  private firstFresh = 0;

  constructor(
    readonly job: JobOf<"verified">,
    readonly unsaved: Unsaved<QuorumRecord>,
    stored: readonly QuorumRecord[],
  ) {
    this.tasks = job.tasks;
    for (const record of stored) this.file(new Quorum(record));
  }

  /** How many equal results a task that is checked needs. */
  get copies(): number {
    return this.job.record.definition.copies as number;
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
    return this.fresh > 0 || this.quorumFor(node) !== undefined;
  }

  /** A quorum that is open comes before a fresh task. */
  quorumFor(node: string): Quorum | undefined {
    for (const { excluded, members } of this.groups.values())
      if (!excluded.has(node)) return members.values().next().value;
    return undefined;
  }

  nextFresh(): number {
    while (this.tasks.stateAt(this.firstFresh) !== "pending" || this.byPosition.has(this.firstFresh)) this.firstFresh++;
    return this.firstFresh;
  }

  /** Call it after any change to a quorum or its task. */
  file(quorum: Quorum): void {
    const { position, verdict, needed } = quorum.record;
    const { wanted, idle, group } = quorum.filed;
    if (group?.members.delete(quorum) && group.members.size === 0) this.groups.delete(group.key);
    const state = this.tasks.stateAt(position);
    quorum.filed = { wanted: quorum.copiesWanted, idle: state === "pending" };
    this.copiesWanted += quorum.filed.wanted - wanted;
    this.idle += Number(quorum.filed.idle) - Number(idle);
    if (verdict && state !== "running" && (needed > 1 || verdict === "cancelled")) this.byPosition.delete(position);
    else this.byPosition.set(position, quorum);
    if (quorum.filed.wanted <= 0) return;

    const nodes = quorum.nodes.sort();
    const key = nodes.join(" ");
    quorum.filed.group = this.groups.get(key) ?? { key, excluded: new Set(nodes), members: new Set() };
    quorum.filed.group.members.add(quorum);
    this.groups.set(key, quorum.filed.group);
  }
}

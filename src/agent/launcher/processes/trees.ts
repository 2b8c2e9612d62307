import { constants } from "node:os";
import { isAlive, readProc, sendSignal, statusOf, uidsOf, withDescendants } from "../../os/proc.ts";
import type { StopSignal } from "../control/host.ts";
import { type LeftoverLimits, Leftovers } from "./leftovers.ts";
import { MARKS_PER_NODE, markOf } from "./marks.ts";

const LINGER_MS = 100;
const SWEEP_MS = 20;

/** A program and all that it started. */
export interface Tree {
  readonly leader: number;
  readonly mark: number;
  readonly limits: LeftoverLimits;
  /** `stopping` is a SIGTERM that came while its leader ran. Whoever sent that sends SIGKILL too, after a grace. */
  state: "running" | "stopping" | "killed";
  /** Whether its output is paused for a slow reader. */
  paused: boolean;
  /** Set only if its leader exits by itself and leaves processes behind. */
  leftovers?: Leftovers;
  /** Set once the leader has been reaped. From then on its id may belong to an unrelated process. */
  gone?: () => void;
  /** The members that were warned. They may finish saving even if the signal ends the shell that leads them. */
  warned?: number[];
}

/** A program that takes its signals with `sigwait` or a `signalfd` blocks them. */
const LISTENING = /^Sig(?:Cgt|Blk):\s*([0-9a-f]+)$/gm;

function listensFor(pid: number, signal: NodeJS.Signals): boolean {
  if (process.platform !== "linux") return true;
  const bit = 1n << BigInt(constants.signals[signal] - 1);
  return [...readProc(`${pid}/status`).matchAll(LISTENING)].some(([, mask]) => (BigInt(`0x${mask}`) & bit) !== 0n);
}

/**
 * Signals those of a task's processes that have a handler, and returns them. The signal would kill any other, such as
 * the `sh -c` around the program that is to save, or the `tee` behind it.
 */
export function warnListeners(pids: number[], signal: string): number[] {
  const listeners = pids.filter((pid) => listensFor(pid, signal as NodeJS.Signals));
  for (const pid of listeners) sendSignal(pid, signal as NodeJS.Signals);
  return listeners;
}

function isOverdue(tree: Tree, orphans: number[]): boolean {
  if (tree.state === "running" && !tree.warned?.some(isAlive)) {
    tree.leftovers ??= new Leftovers(tree.limits, orphans);
    if (tree.leftovers.areOverdue(orphans, tree.paused)) tree.state = "killed";
  }
  return tree.state === "killed";
}

/** Follows process trees, including the members that have lost their parents, until nothing is left of them. */
export class Trees {
  private readonly byMark = new Map<number, Tree>();
  private readonly leaders = new Set<number>();
  private readonly leaderless = new Set<Tree>();
  /**
   * An orphan that has lost its mark and its group may belong to any tree that lived when it was found. It is killed
   * with the last of them.
   */
  private owners = new Map<number, Tree[]>();
  private lastSerial = 0;
  private sweepTimer: NodeJS.Timeout | undefined;

  /** Every process of every tree is among those that `listRoots` returns, or descends from one. */
  constructor(
    private readonly nodeKey: number,
    private readonly listRoots: () => number[],
  ) {}

  newMark(): number {
    let mark: number;
    do {
      this.lastSerial = (this.lastSerial + 1) % MARKS_PER_NODE;
      mark = this.nodeKey * MARKS_PER_NODE + this.lastSerial;
    } while (this.byMark.has(mark));
    return mark;
  }

  add(leader: number, mark: number, { lingerMs = LINGER_MS, graceMs = 0 }: Partial<LeftoverLimits>): Tree {
    const tree: Tree = { leader, mark, limits: { lingerMs, graceMs }, state: "running", paused: false };
    this.byMark.set(mark, tree);
    this.leaders.add(leader);
    return tree;
  }

  /** After SIGTERM, a tree keeps its grace even if its leader, often a shell, dies at once. */
  signal(tree: Tree, signal: StopSignal): void {
    if (this.byMark.get(tree.mark) !== tree) return;
    this.findOrphans();
    const members = withDescendants(tree.gone ? this.orphansOf(tree) : [tree.leader, ...this.orphansOf(tree)]);
    if (tree.gone && tree.state === "running") {
      tree.leftovers ??= new Leftovers(tree.limits, members);
      tree.leftovers.noteKill(members, "because the task was stopped");
    }
    if (signal === "SIGKILL") tree.state = "killed";
    else if (!tree.gone && tree.state === "running") tree.state = "stopping";
    // The group's signal also reaches children forked since the walk. Nobody gets SIGTERM twice.
    const others = tree.gone ? members : members.filter((pid) => statusOf(pid)?.group !== tree.leader);
    if (!tree.gone) sendSignal(-tree.leader, signal);
    for (const pid of others) sendSignal(pid, signal);
  }

  warn(tree: Tree, signal: string): boolean {
    if (tree.gone) return false;
    this.findOrphans();
    tree.warned = warnListeners(withDescendants([tree.leader, ...this.orphansOf(tree)]), signal);
    return tree.warned.length > 0;
  }

  /** Any process can give itself any mark, so an orphan does not count if it runs under another user's id. */
  members(tree: Tree, isOtherUser: (uid: number) => boolean): number[] {
    this.findOrphans();
    const orphans = this.orphansOf(tree).filter((pid) => !uidsOf(pid).some(isOtherUser));
    return withDescendants(tree.gone ? orphans : [tree.leader, ...orphans]);
  }

  /** `gone` is called by a later `sweep`. */
  leaderExited(tree: Tree, gone: () => void): void {
    tree.gone = gone;
    this.leaders.delete(tree.leader);
    this.leaderless.add(tree);
  }

  reaped(orphan: number): void {
    this.owners.delete(orphan);
  }

  sweep(): void {
    if (this.leaderless.size === 0) return;
    this.findOrphans();
    for (const tree of [...this.leaderless]) {
      const orphans = this.orphansOf(tree);
      if (orphans.length === 0) {
        this.leaderless.delete(tree);
        this.byMark.delete(tree.mark);
        tree.gone?.();
      } else if (isOverdue(tree, orphans)) {
        for (const pid of withDescendants(orphans)) sendSignal(pid, "SIGKILL");
      }
    }
    if (this.leaderless.size === 0) return;
    clearTimeout(this.sweepTimer);
    this.sweepTimer = setTimeout(() => this.sweep(), SWEEP_MS);
  }

  private findOrphans(): void {
    const known = this.owners;
    this.owners = new Map();
    for (const pid of this.listRoots()) {
      if (this.leaders.has(pid)) continue;
      const owners = known.get(pid)?.filter((tree) => this.lives(tree)) ?? [];
      this.owners.set(pid, owners.length > 0 ? owners : this.possibleOwners(pid));
    }
  }

  private possibleOwners(pid: number): Tree[] {
    const owner = this.byMark.get(markOf(pid, this.nodeKey) ?? -1);
    if (owner) return [owner];
    const trees = [...this.byMark.values()];
    const group = statusOf(pid)?.group;
    const byGroup = trees.filter(({ leader }) => leader === group);
    return byGroup.length > 0 ? byGroup : trees;
  }

  private orphansOf(tree: Tree): number[] {
    const orphans: number[] = [];
    for (const [pid, owners] of this.owners) {
      if (owners.every((owner) => owner === tree || !this.lives(owner))) orphans.push(pid);
    }
    return orphans;
  }

  private lives(tree: Tree): boolean {
    return this.byMark.get(tree.mark) === tree;
  }
}

import { closeSync, fchownSync, openSync, readSync } from "node:fs";
import { errorCode } from "../../../platform/errors.ts";
import { childFinder, HAS_CHILDREN_FILES, parsePids } from "../../os/proc.ts";
import type { StopSignal } from "../control/host.ts";
import { MARK_VARIABLE } from "./marks.ts";
import { OutputPipe } from "./pipe.ts";
import { NOT_RUNNING, type Spawned, type Spawner, type SpawnPlan, type SpawnWatcher } from "./spawner.ts";
import type { Syscalls } from "./syscalls.ts";
import { type Tree, Trees } from "./trees.ts";

/** A program that fills a pipe sooner than this waits; one that ends sooner costs no watching. */
const WATCH_AFTER_MS = 15;

interface Child {
  tree: Tree;
  pipes: OutputPipe[];
  watcher: SpawnWatcher;
  spawnedAtMs: number;
}

/** Lists this process's children with one read of a file that stays open. Orphans are given to the first thread. */
function ownChildrenLister(): () => number[] {
  if (!HAS_CHILDREN_FILES) return () => childFinder()(process.pid);
  const fd = openSync(`/proc/self/task/${process.pid}/children`, "r");
  const buffer = Buffer.allocUnsafe(2048);
  return () => {
    let text = "";
    for (let bytes = buffer.length; bytes === buffer.length; ) {
      bytes = readSync(fd, buffer, 0, buffer.length, text.length);
      text += buffer.toString("latin1", 0, bytes);
    }
    return parsePids(text);
  };
}

/** Reaps every child of this process, so nothing else in it may start one without waiting for it there and then. */
export class PosixSpawner implements Spawner {
  readonly name = "posix_spawn";

  private readonly trees: Trees;
  private readonly children = new Map<number, Child>();
  private readonly unwatched = new Set<Child>();
  private watchTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly syscalls: Syscalls,
    nodeKey: number,
  ) {
    this.trees = new Trees(nodeKey, ownChildrenLister());
    process.on("SIGCHLD", () => this.collect());
  }

  spawn(plan: SpawnPlan, watcher: SpawnWatcher): Spawned {
    const mark = this.trees.newMark();
    const env = this.syscalls.marks ? plan.env : [...plan.env, `${MARK_VARIABLE}=${mark}`];
    const pipes: OutputPipe[] = [];
    const writeFds: number[] = [];
    const [stdin, ...outputs] = plan.stdio ?? [];
    let pid: number;
    try {
      for (const stream of outputs.length > 0 ? [] : (["stdout", "stderr"] as const)) {
        const { read, write } = this.syscalls.pipe();
        pipes.push(new OutputPipe(read, (chunk) => watcher.output(stream, chunk)));
        writeFds.push(write);
        if (plan.pipeOwner) fchownSync(write, plan.pipeOwner.uid, plan.pipeOwner.gid);
      }
      pid = this.syscalls.spawn(plan.file, plan.argv, env, plan.cwd, [stdin, ...outputs, ...writeFds], mark);
    } catch (error) {
      for (const pipe of pipes) pipe.drainAndClose();
      watcher.failed(errorCode(error));
      return NOT_RUNNING;
    } finally {
      for (const fd of writeFds) closeSync(fd);
    }
    const tree = this.trees.add(pid, mark, plan);
    const child: Child = { tree, pipes, watcher, spawnedAtMs: performance.now() };
    this.children.set(pid, child);
    this.unwatched.add(child);
    this.watchTimer ??= setTimeout(() => this.watchSurvivors(), WATCH_AFTER_MS);
    return {
      tree,
      signal: (signal) => this.signal(tree, signal),
      members: (isOtherUser) => this.trees.members(tree, isOtherUser),
      warn: (signal) => this.trees.warn(tree, signal),
      setPaused(paused: boolean): void {
        tree.paused = paused;
        for (const pipe of pipes) pipe.setPaused(paused);
      },
    };
  }

  private signal(tree: Tree, signal: StopSignal): boolean {
    // An exit whose SIGCHLD is still queued came before this signal.
    if (this.reap()) setImmediate(() => this.trees.sweep());
    this.trees.signal(tree, signal);
    return tree.gone === undefined;
  }

  private collect(): void {
    if (this.reap()) this.trees.sweep();
  }

  private reap(): boolean {
    let any = false;
    for (let reaped = this.syscalls.reap(); reaped; reaped = this.syscalls.reap()) {
      const { pid, exit } = reaped;
      const child = this.children.get(pid);
      any = true;
      if (!child) {
        this.trees.reaped(pid);
        continue;
      }
      this.children.delete(pid);
      this.trees.leaderExited(child.tree, () => {
        this.unwatched.delete(child);
        for (const pipe of child.pipes) pipe.drainAndClose();
        child.watcher.gone(exit);
      });
    }
    return any;
  }

  private watchSurvivors(): void {
    this.collect();
    const dueMs = performance.now() - WATCH_AFTER_MS;
    for (const child of this.unwatched) {
      if (child.spawnedAtMs > dueMs) break;
      this.unwatched.delete(child);
      for (const pipe of child.pipes) pipe.watch();
    }
    this.watchTimer = this.unwatched.size > 0 ? setTimeout(() => this.watchSurvivors(), WATCH_AFTER_MS) : undefined;
  }
}

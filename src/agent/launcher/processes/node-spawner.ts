import { type ChildProcess, spawn } from "node:child_process";
import { errorCode } from "../../../platform/errors.ts";
import { exitCodeOfSignal, groupMembers, sendSignal, statusOf } from "../../os/proc.ts";
import { MARK_VARIABLE, markedPids } from "./marks.ts";
import { NOT_RUNNING, type Spawned, type Spawner, type SpawnPlan, type SpawnWatcher } from "./spawner.ts";
import { Trees } from "./trees.ts";

/** How long output may stay open once the tree is gone: only a process that escaped notice still holds it then. */
const CLOSE_WAIT_MS = 500;

/** The portable way to start programs. It is slower, and finds orphans only by a variable that they might drop. */
export class NodeSpawner implements Spawner {
  readonly name = "child_process";

  private readonly trees: Trees;
  /** The groups of leaders that have exited. A process shows no variables while it is starting another program. */
  private readonly groups = new Set<number>();

  constructor(nodeKey: number) {
    this.trees = new Trees(nodeKey, () => [...markedPids(nodeKey), ...[...this.groups].flatMap(groupMembers)]);
  }

  spawn(plan: SpawnPlan, watcher: SpawnWatcher): Spawned {
    const mark = this.trees.newMark();
    const child = start(plan, mark, watcher);
    if (!child?.pid) return NOT_RUNNING;
    const tree = this.trees.add(child.pid, mark, plan);
    const closed = new Promise((resolve) => child.once("close", resolve));
    child.stdout?.on("data", (chunk: Buffer) => watcher.output("stdout", chunk));
    child.stderr?.on("data", (chunk: Buffer) => watcher.output("stderr", chunk));
    const setPaused = (paused: boolean): void => {
      tree.paused = paused && !tree.gone;
      for (const output of [child.stdout, child.stderr]) output?.[tree.paused ? "pause" : "resume"]();
    };
    child.once("exit", (code, signal) => {
      const exitCode = code ?? exitCodeOfSignal(signal ?? "SIGKILL");
      this.groups.add(tree.leader);
      this.trees.leaderExited(tree, () => {
        this.groups.delete(tree.leader);
        setPaused(false);
        sendSignal(-tree.leader, "SIGKILL");
        const timer = setTimeout(() => setImmediate(closeOutput, child), CLOSE_WAIT_MS);
        void closed.then(() => {
          clearTimeout(timer);
          watcher.gone({ exitCode, cpuMs: null, peakMemoryBytes: null });
        });
      });
      this.trees.sweep();
    });
    return {
      tree,
      setPaused,
      members: (isOtherUser) => this.trees.members(tree, isOtherUser),
      warn: (signal) => this.trees.warn(tree, signal),
      signal: (signal) => {
        const wasRunning = tree.gone === undefined && !statusOf(tree.leader)?.dead;
        this.trees.signal(tree, signal);
        return wasRunning;
      },
    };
  }
}

function start(
  { file, argv, env, cwd, stdio = [] }: SpawnPlan,
  mark: number,
  watcher: SpawnWatcher,
): ChildProcess | undefined {
  const variables = env.map((entry) => [entry.slice(0, entry.indexOf("=")), entry.slice(entry.indexOf("=") + 1)]);
  try {
    return spawn(file, argv.slice(1), {
      argv0: argv[0],
      env: { ...Object.fromEntries(variables), [MARK_VARIABLE]: String(mark) },
      cwd,
      detached: true,
      stdio: [stdio[0] ?? "ignore", stdio[1] ?? "pipe", stdio[2] ?? "pipe"],
    }).once("error", (error) => watcher.failed(errorCode(error)));
  } catch (error) {
    watcher.failed(errorCode(error));
    return undefined;
  }
}

function closeOutput(child: ChildProcess): void {
  child.stdout?.destroy();
  child.stderr?.destroy();
}

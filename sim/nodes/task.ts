import type { ProcessEnd, Running, StopSignal } from "../../src/agent/launcher/control/host.ts";
import type { Capture } from "../../src/agent/launcher/output/capture.ts";
import type { AttemptId } from "../../src/model/base/ids.ts";
import type { Warning } from "../../src/model/job/warning.ts";
import { IDLE_COMMAND } from "../../src/model/submission/split.ts";
import type { Launch } from "../../src/model/wire/launch.ts";
import type { StartOrder } from "../../src/model/wire/protocol.ts";
import type { Process } from "../engine/machine.ts";
import type { NodePlan } from "../engine/plan.ts";
import type { Simulation } from "../engine/simulation.ts";
import type { Tables } from "../store/tables.ts";
import type { VirtualDisk } from "./disk.ts";
import { Results, TEXT } from "./results.ts";

/** How a job's tasks behave. It travels to the node as their command. */
export interface Behaviour {
  /** For a replica, how long it takes to get ready. */
  runMs: number;
  /** Each is the probability that one task does so. A replica that hangs stops answering, for a while or for good. */
  fails?: number;
  hangs?: number;
  ignoresTerm?: number;
}

export const NEVER_READY = Number.POSITIVE_INFINITY;

export function commandFor({ runMs, fails = 0, hangs = 0, ignoresTerm = 0 }: Behaviour): string[] {
  return ["task", ...[runMs, fails, hangs, ignoresTerm].map(String)];
}

export function behaviourIn(command: string[]): Required<Behaviour> {
  const words = command[0] === IDLE_COMMAND[0] ? commandFor({ runMs: Number.POSITIVE_INFINITY }) : command;
  const [, runMs = 0, fails = 0, hangs = 0, ignoresTerm = 0] = words.map(Number);
  return { runMs, fails, hangs, ignoresTerm };
}

export interface TaskObserver {
  /** An attempt's processes really began. */
  started?(task: Task): void;
  /** They are all gone. */
  exited?(task: Task): void;
  /** A signal is about to reach a program that is still running. */
  signalled?(task: Task, signal: string): void;
  /** A launcher is about to delete what it has of an attempt. */
  discarded?(attempt: AttemptId): void;
}

/** A node, as its tasks and their observers know it. */
export interface TaskHost extends Required<NodePlan> {
  readonly world: Simulation<TaskObserver> & { readonly tables: Tables };
  readonly kernel: Process;
  readonly disk: VirtualDisk;
  readonly tasks: Set<Task>;
  readonly connection?: { acceptedAtMs: number };
  isReachable(sinceMs: number): boolean;
}

/** The longest that a tree of processes takes to go after SIGKILL, or after its program has exited. */
const DYING_MS = 30;

const HANG_MS = 8000;

/** Liars sometimes tell the same lie, and then outvote a node that is right. */
function answerOf({ name, lies, world: { random } }: TaskHost): string {
  return random.chance(lies) ? random.oneOf("a common lie", `the lie of ${name}`) : "the truth";
}

/** The processes of one attempt, as they really are. */
export class Task implements Running {
  readonly order: StartOrder;
  /** Set once its program has exited. Its children may take a moment longer. */
  exitCode: number | null = null;
  /** A signal reached its program, so it has not finished its work whatever its exit code. */
  interrupted = false;
  /** What a replica does with a connection. */
  health: "warming" | "well" | "hung" = "warming";
  /** What it writes if it is left to finish. Only a verified task has an answer. */
  readonly answer: string | null;
  readonly results: Results;
  readonly startedAtMs: number;
  /** Whether it has a handler for its warning, and when that ran. */
  readonly listens: boolean;
  readonly warnedAtMs: number[] = [];
  private readonly ignoresTerm: boolean;

  constructor(
    readonly node: TaskHost,
    { order, payload }: Launch,
    { launcher, capture }: { launcher: Process; capture: Capture },
    private readonly ended: (end: ProcessEnd) => void,
  ) {
    const { random, clock, faultsEndAtMs } = node.world;
    const { runMs, fails, hangs, ignoresTerm } = behaviourIn(payload.commands[order.part] ?? []);
    const job = node.world.tables.jobs.get(order.job);
    const [verify, requeueOnTimeout] = [job?.kind === "verified", job?.definition.policy.requeueOnTimeout];
    this.order = order;
    this.startedAtMs = clock.nowMs;
    this.listens = order.warning !== undefined && random.chance(0.8);
    this.ignoresTerm = random.chance(ignoresTerm);
    this.answer = verify ? answerOf(node) : null;
    // Every fourth verified job has answers that are too long to travel with their exits.
    const padding = TEXT.subarray(0, order.job % 4 === 0 ? 20_000 : 0);
    const said = this.answer === null ? null : Buffer.concat([Buffer.from(this.answer), padding]);
    this.results = new Results(node.world, node.disk, launcher, capture, order.attempt, said);
    // One that is requeued at its limit has saved some of its work each time, or it might never end.
    const takesMs = (runMs * (0.5 + random.next())) / (requeueOnTimeout ? 1 + order.restartCount : 1);
    if (order.port !== null) this.serve(takesMs, random.chance(fails), random.chance(hangs));
    else {
      const hangsMs = random.chance(hangs) ? Math.max(0, Math.min(HANG_MS, faultsEndAtMs - clock.nowMs)) : 0;
      const exitCode = random.chance(fails) ? 1 : 0;
      clock.after(hangsMs + takesMs, node.kernel, () => this.results.flush(() => this.exit(exitCode)));
    }
  }

  signal(signal: StopSignal): boolean {
    const { world, name } = this.node;
    if (this.exitCode !== null) return false;
    world.note(name, () => `${signal} to attempt ${this.order.attempt}`);
    for (const observer of world.observers) observer.signalled?.(this, signal);
    this.interrupted = true;
    if (signal === "SIGKILL") {
      if (this.ignoresTerm) world.count("a task ignores SIGTERM and is killed");
      this.exitAfter(0, 137);
    } else if (!this.ignoresTerm) this.exitAfter(world.random.gap(40), world.random.oneOf(143, 143, 0));
    return true;
  }

  /** It saves its work, and then either goes on or leaves with an exit code which says that it has not finished. */
  warn(signal: Warning["signal"]): boolean {
    const { world, name } = this.node;
    if (this.exitCode !== null || !this.listens) return false;
    world.note(name, () => `${signal} to attempt ${this.order.attempt}`);
    for (const observer of world.observers) observer.signalled?.(this, signal);
    this.warnedAtMs.push(world.clock.nowMs);
    if (world.random.chance(0.3)) this.exitAfter(world.random.gap(20), 99);
    return true;
  }

  private serve(warmsMs: number, crashes: boolean, hangs: boolean): void {
    const { world, kernel } = this.node;
    const { clock, random } = world;
    const become = (delayMs: number, health: Task["health"]): unknown =>
      clock.after(delayMs, kernel, () => Object.assign(this, { health }));
    const failLater = (fault: () => void): unknown =>
      clock.after(warmsMs + random.gap(1500), kernel, () => world.faultsAreOn && fault());
    if (warmsMs === NEVER_READY) return;
    become(warmsMs, "well");
    if (crashes) failLater(() => this.exitAfter(0, random.oneOf(0, 1)));
    if (hangs)
      failLater(() => {
        this.health = "hung";
        if (random.chance(0.5)) become(random.gap(1500), "well");
      });
  }

  private exitAfter(delayMs: number, exitCode: number): void {
    this.node.world.clock.after(delayMs, this.node.kernel, () => this.exit(exitCode));
  }

  private exit(exitCode: number): void {
    const { world, kernel } = this.node;
    if (this.exitCode !== null) return;
    this.exitCode = exitCode;
    if (world.random.chance(0.8)) this.reap();
    else world.clock.after(world.random.int(1, DYING_MS), kernel, () => this.reap());
  }

  private reap(): void {
    const { node, exitCode, answer } = this;
    node.tasks.delete(this);
    node.world.note(
      node.name,
      () => `attempt ${this.order.attempt} has gone, with exit code ${exitCode}${answer ? ` and ${answer}` : ""}`,
    );
    for (const observer of node.world.observers) observer.exited?.(this);
    this.ended({
      ending: "exited",
      exitCode,
      message: null,
      cpuMs: null,
      peakMemoryBytes: null,
      ...this.results.seal(),
    });
  }
}

import type { Launch, ProcessEnd, Running, StopSignal } from "../../src/agent/launcher/host.ts";
import type { StartOrder } from "../../src/model/protocol.ts";
import type { Node } from "./node.ts";

/** How a job's tasks behave. It travels to the node as their command. */
export interface Habits {
  runMs: number;
  /** Each is the probability that one task does so. */
  fails?: number;
  hangs?: number;
  ignoresTerm?: number;
}

export function commandFor({ runMs, fails = 0, hangs = 0, ignoresTerm = 0 }: Habits): string[] {
  return ["task", ...[runMs, fails, hangs, ignoresTerm].map(String)];
}

/** The longest that a tree of processes takes to go after SIGKILL, or after its program has exited. */
const DYING_MS = 30;

const LONG_OUTPUT = { bytes: 1e6, pieces: [] };

/** The processes of one attempt, as they really are. */
export class Task implements Running {
  readonly order: StartOrder;
  /** Set once its program has exited. Its children may take a moment longer. */
  exitCode: number | null = null;
  /** A signal reached its program, so it has not finished its work whatever its exit code. */
  interrupted = false;
  private readonly ignoresTerm: boolean;

  constructor(
    readonly node: Node,
    { order, payload }: Launch,
    private readonly ended: (end: ProcessEnd) => void,
  ) {
    const { random, agenda, faultsEndAtMs } = node.world;
    const [, runMs = 0, fails = 0, hangs = 0, ignoresTerm = 0] = (payload.commands[order.part] ?? []).map(Number);
    const hangsMs = random.chance(hangs) ? Math.max(0, faultsEndAtMs - agenda.nowMs) : 0;
    this.order = order;
    this.ignoresTerm = random.chance(ignoresTerm);
    this.exitAfter(hangsMs + runMs * (0.5 + random.next()), random.chance(fails) ? 1 : 0);
  }

  signal(signal: StopSignal): boolean {
    const { world, name } = this.node;
    if (this.exitCode !== null) return false;
    world.note(name, () => `${signal} to attempt ${this.order.attempt}`);
    this.interrupted = true;
    if (signal === "SIGKILL") {
      if (this.ignoresTerm) world.count("a task ignores SIGTERM and is killed");
      this.exitAfter(0, 137);
    } else if (!this.ignoresTerm) this.exitAfter(world.random.gap(40), world.random.oneOf(143, 143, 0));
    return true;
  }

  private exitAfter(delayMs: number, exitCode: number): void {
    const { world, kernel } = this.node;
    world.agenda.after(delayMs, kernel, () => {
      if (this.exitCode !== null) return;
      this.exitCode = exitCode;
      if (world.random.chance(0.8)) this.vanish();
      else world.agenda.after(world.random.int(1, DYING_MS), kernel, () => this.vanish());
    });
  }

  private vanish(): void {
    const { node, exitCode } = this;
    const stdout = node.world.random.chance(0.02) ? LONG_OUTPUT : null;
    node.tasks.delete(this);
    node.world.note(node.name, () => `attempt ${this.order.attempt} has gone, with exit code ${exitCode}`);
    this.ended({ ending: "exited", exitCode, message: null, cpuMs: null, peakMemoryBytes: null, stdout, stderr: null });
  }
}

import type { Cancel, Link, Peer } from "../../../model/base/host.ts";
import type { AttemptId, Hash } from "../../../model/base/ids.ts";
import { accumulate, shortage, sum } from "../../../model/base/resources.ts";
import type { Payload } from "../../../model/job/spec.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { bareExit, CLEARED, isCleared, type StartOrder } from "../../../model/wire/protocol.ts";
import type { FromLauncher, LauncherOrder, LocalExit, LocalReplica, Sync, ToLauncher } from "../../ipc/messages.ts";
import { AttemptLog } from "./attempt-log.ts";
import { AwakeClock } from "./awake-clock.ts";
import type { LauncherHost, ProcessEnd } from "./host.ts";
import { Reporter } from "./reporter.ts";
import { Run } from "./run.ts";
import { StartQueue } from "./start-queue.ts";

/** How long a launcher with nothing running waits for an agent. */
const IDLE_EXIT_MS = 5_000;

/** The work of one server connection, from its snapshot on. */
interface SyncState {
  sync: Sync;
  payloads: Map<Hash, Payload>;
  reporter: Reporter;
}

function portsOf({ port, gang, position }: StartOrder): number[] {
  if (port !== null) return [port];
  return gang && position === 0 ? [gang.masterPort] : [];
}

function exitOf(run: Run, startedAtMs: number, end: ProcessEnd): LocalExit {
  const { attempt, user } = run.order;
  const exit: LocalExit = { attempt, user, ...end, startedAtMs: end.ending === "unstartable" ? null : startedAtMs };
  const ending = run.endingOf(end);
  if (ending !== end.ending) {
    exit.ending = ending;
    exit.message = ending === "lost" ? "its launcher was shut down while it ran" : null;
  }
  return exit;
}

/** Starts a node's attempts, each at most once, and remembers how they ended until the server has stored that. */
export class Launcher {
  private readonly attempts: AttemptLog;
  private readonly awakeClock: AwakeClock;
  private readonly queue: StartQueue;
  private readonly runs = new Map<AttemptId, Run>();
  private readonly used: Record<string, number> = {};
  private readonly usedGpus = new Set<string>();
  private readonly usedPorts = new Set<number>();
  private readonly replicas = new Map<AttemptId, LocalReplica>();
  private phase: "recovering" | "serving" | "closing" | "closed" = "recovering";
  private offsetMs = 0;
  private agent: Link<FromLauncher> | undefined;
  /** Unanswered while attempts of another incarnation are being killed. */
  private pendingSync: Sync | undefined;
  private synced: SyncState | undefined;
  private cancelIdleExit: Cancel | undefined;

  /** `id` is random, and new with each process. */
  constructor(
    private readonly id: string,
    private readonly host: LauncherHost,
  ) {
    this.attempts = new AttemptLog(host.journal);
    this.awakeClock = new AwakeClock(host.clock);
    this.queue = new StartQueue(host, {
      start: (launch, release) => this.start(launch, release),
      unstartable: (attempt, message) => this.finish(bareExit(attempt, "unstartable", message)),
      heldBack: (users) => this.agent?.send({ type: "heldBack", users }),
    });
    host.processes.killLeftovers(() => this.recover());
  }

  /** Serves a new agent, and from now on ignores the one before, whose orders may still be on their way. */
  accept(link: Link<FromLauncher>): Peer<ToLauncher> {
    const previous = this.agent;
    this.serve(link);
    previous?.close();
    return {
      receive: (message) => {
        if (this.agent === link) this.receive(message);
      },
      closed: () => {
        if (this.agent === link) this.serve(undefined);
      },
    };
  }

  /** Kills every attempt, and exits once their ends are in the journal. */
  shutDown(): void {
    if (this.phase === "closed") return;
    this.phase = "closing";
    this.endSync();
    for (const run of this.runs.values()) run.stop("lost", 0);
    this.settle();
  }

  private recover(): void {
    const { processes, log } = this.host;
    for (const { attempt, startedAtMs, files, exit } of [...this.attempts.started.values()]) {
      log.warn({ attempt }, "an earlier launcher died under this attempt");
      if (exit) {
        this.finish(exit);
        continue;
      }
      const lost = bareExit(attempt, "lost", "its launcher or its machine died while it ran");
      const output = processes.salvage(attempt);
      const missing = [...(output.missing ?? []), ...(files?.missing ?? [])];
      this.finish({ ...lost, ...output, ...files, missing, startedAtMs });
    }
    processes.retain([...this.attempts.exited.values()]);
    if (this.phase === "recovering") this.phase = "serving";
    this.serve(this.agent);
  }

  private serve(agent: Link<FromLauncher> | undefined): void {
    this.endSync();
    this.agent = agent;
    const { enforcesMemory } = this.host.processes;
    if (this.phase === "serving") agent?.send({ type: "ready", launcher: this.id, enforcesMemory });
    this.settle();
  }

  private endSync(): void {
    this.synced?.reporter.close();
    this.queue.clear();
    this.synced = undefined;
    this.pendingSync = undefined;
  }

  private receive(message: ToLauncher): void {
    switch (message.type) {
      case "clock":
        this.offsetMs = message.offsetMs;
        this.host.processes.inContact();
        for (const run of this.runs.values()) run.clockChanged();
        for (const { order } of this.queue.all())
          if (isCleared(order, this.nowMs())) this.withdraw(order.attempt, "cleared", CLEARED);
        break;
      case "sync":
        this.synchronise(message);
        break;
      case "orders":
        for (const order of message.orders) if (this.synced) this.execute(order, this.synced);
        break;
      case "replicaReady": {
        const replica = this.replicas.get(message.attempt);
        if (replica) this.replicas.set(message.attempt, { ...replica, wasReady: true });
        break;
      }
      case "retire":
        if (this.runs.size === 0) this.shutDown();
        else this.agent?.send({ type: "busy" });
        break;
      case "shutdown":
        this.shutDown();
    }
  }

  private synchronise(sync: Sync): void {
    if (this.phase !== "serving") return;
    this.endSync();
    this.pendingSync = sync;
    if (sync.incarnation !== this.attempts.incarnation) for (const run of this.runs.values()) run.stop("lost", 0);
    this.settle();
  }

  private answer(sync: Sync, agent: Link<FromLauncher>): void {
    const { attempts } = this;
    if (sync.incarnation !== attempts.incarnation) {
      // Attempt ids are used again in a new incarnation, so nothing of the old one may remain.
      if (this.runs.size > 0) return;
      const forgotten = [...attempts.exited.keys()];
      attempts.record({ type: "incarnation", incarnation: sync.incarnation });
      for (const attempt of forgotten) this.host.processes.discard(attempt);
    }
    this.pendingSync = undefined;
    this.synced = { sync, payloads: new Map(), reporter: new Reporter(agent, this.host.clock) };
    const started = [...attempts.started.values()].map(({ attempt, startedAtMs }) => ({
      attempt,
      startedAtMs,
      replica: this.replicas.get(attempt),
    }));
    this.synced.reporter.snapshot(
      sync.serial,
      { started, exited: [...attempts.exited.values()] },
      Math.floor(this.nowMs()),
    );
  }

  private execute(order: LauncherOrder, synced: SyncState): void {
    switch (order.type) {
      case "payload":
        synced.payloads.set(order.hash, order.payload);
        break;
      case "dropPayloads":
        synced.payloads.clear();
        break;
      case "start":
        this.admit(order, synced);
        break;
      case "stop":
        this.withdraw(order.attempt, "stopped", null);
        if (order.warn) this.runs.get(order.attempt)?.stopAfterWarning(order.graceMs);
        else this.runs.get(order.attempt)?.stop("stopped", order.graceMs);
        break;
      case "limit":
        this.amend(order.attempt, { timeLimitMs: order.timeLimitMs });
        this.runs.get(order.attempt)?.setLimit(order.timeLimitMs);
        break;
      case "stopBy":
        this.amend(order.attempt, { stopBy: order.stopBy });
        this.runs.get(order.attempt)?.setStopBy(order.stopBy);
        break;
      case "awaited":
        for (const attempt of order.attempts) this.host.processes.awaited(attempt);
        break;
      case "killSession":
        this.host.processes.killSession(order.attempt, order.sessionId);
        break;
      case "forget":
        this.forget(order.attempts.filter((attempt) => this.attempts.exited.has(attempt)));
    }
  }

  private nowMs(): number {
    return this.host.clock.monotonicMs() + this.offsetMs;
  }

  private admit(order: StartOrder, { sync, payloads }: SyncState): void {
    const { attempt } = order;
    if (order.launcher !== this.id || order.connection !== sync.connection) return;
    if (this.attempts.knows(attempt)) return;
    if (this.queue.find(attempt)) return;
    const payload = payloads.get(order.payload);
    if (!payload) {
      this.refuse(attempt, "its command never reached the node");
      return;
    }
    this.queue.add({ order, payload, node: sync.node, runtime: sync.runtime });
  }

  /** `amend` and `withdraw` act on a start that still waits in the queue, if there is one. */
  private amend(attempt: AttemptId, change: Partial<StartOrder>): void {
    const launch = this.queue.find(attempt);
    if (launch) launch.order = { ...launch.order, ...change };
  }

  private withdraw(attempt: AttemptId, ending: "stopped" | "cleared", message: string | null): void {
    if (this.queue.remove(attempt)) this.finish(bareExit(attempt, ending, message));
  }

  private refuse(attempt: AttemptId, message: string): void {
    this.host.log.error({ attempt }, message);
    this.finish(bareExit(attempt, "lost", message));
  }

  private start(launch: Launch, release: Cancel): void {
    const { order, payload } = launch;
    const { attempt } = order;
    const { sync, reporter } = this.synced as SyncState;
    const { processes } = this.host;
    const nowMs = this.nowMs();
    const lacking = this.lacking(order, sync);
    if (isCleared(order, nowMs)) {
      release();
      this.finish(bareExit(attempt, "cleared", CLEARED));
    } else if (lacking) {
      release();
      this.refuse(attempt, `the node refused it: not enough free ${lacking}`);
    } else {
      const startedAtMs = Math.floor(nowMs);
      this.attempts.record({ type: "start", attempt, startedAtMs });
      accumulate(this.used, order.resources);
      for (const gpu of order.gpus) this.usedGpus.add(gpu);
      for (const port of portsOf(order)) this.usedPorts.add(port);
      if (order.port !== null)
        this.replicas.set(attempt, {
          port: order.port,
          user: order.user,
          probes: payload.probes ?? [],
          wasReady: false,
        });
      const running = processes.start(launch, {
        expects: (files) => this.attempts.record({ type: "start", attempt, startedAtMs, files }),
        exited: (end) =>
          this.attempts.record({ type: "start", attempt, startedAtMs, exit: exitOf(run, startedAtMs, end) }),
        ended: (end) => {
          release();
          this.ended(run, startedAtMs, end);
        },
      });
      const run: Run = new Run(order, running, this.awakeClock, () => this.offsetMs);
      this.runs.set(attempt, run);
      reporter.start({ attempt, startedAtMs, replica: this.replicas.get(attempt) });
    }
  }

  /** The node's own check of what the server has already checked. */
  private lacking(order: StartOrder, { capacity, gpus }: Sync): string | undefined {
    if (order.gpus.some((gpu) => this.usedGpus.has(gpu) || !gpus.includes(gpu))) return "gpus";
    if (portsOf(order).some((port) => this.usedPorts.has(port))) return "ports";
    return shortage(order.resources, sum(capacity, this.used, -1));
  }

  private ended(run: Run, startedAtMs: number, end: ProcessEnd): void {
    const { attempt, resources, gpus } = run.order;
    run.close();
    this.runs.delete(attempt);
    accumulate(this.used, resources, -1);
    for (const gpu of gpus) this.usedGpus.delete(gpu);
    for (const port of portsOf(run.order)) this.usedPorts.delete(port);
    this.replicas.delete(attempt);
    this.finish(exitOf(run, startedAtMs, end));
    this.settle();
  }

  private finish(exit: LocalExit): void {
    this.attempts.record({ type: "exit", exit });
    this.synced?.reporter.exit(exit);
  }

  private forget(attempts: AttemptId[]): void {
    if (attempts.length > 0) this.attempts.record({ type: "forget", attempts });
    for (const attempt of attempts) this.host.processes.discard(attempt);
  }

  /** Does whatever was waiting for attempts to end, or for the agent to go. */
  private settle(): void {
    if (this.pendingSync && this.agent) this.answer(this.pendingSync, this.agent);
    this.cancelIdleExit?.();
    this.cancelIdleExit = undefined;
    if (this.attempts.started.size > 0) return;
    if (this.phase === "closing") {
      this.attempts.save();
      this.exit();
    } else if (this.phase === "serving" && !this.agent) {
      // Exits that a full disk kept out of the journal would be lost with this process.
      const exitIfSaved = (): void =>
        this.attempts.exited.size === 0 || this.attempts.save() ? this.exit() : this.settle();
      this.cancelIdleExit = this.host.clock.after(IDLE_EXIT_MS, exitIfSaved);
    }
  }

  private exit(): void {
    this.phase = "closed";
    this.host.exit();
  }
}

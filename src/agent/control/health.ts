import type { Cancel } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import type { Probe } from "../../model/service/spec.ts";
import type { HealthReport } from "../../model/wire/protocol.ts";
import type { AttemptPort, LocalReplica, LocalReport } from "../ipc/messages.ts";
import type { AgentHost, ProbeTarget } from "./host.ts";

const DEFAULT_INTERVAL_MS = 15_000;
const DEFAULT_TIMEOUT_MS = 10_000;

/** A probe that has just failed is tried again sooner, so that a program that starts quickly serves quickly. */
const RETRY_MS = { first: 50, most: 1_000 };

/** One slow answer under load should not push a replica's traffic on to the others. */
const FAILURES_IN_A_ROW = 3;

interface Check {
  /** Null only tries the port. */
  probe: Probe | null;
  /** Undefined until it has passed or failed under this agent; null while it passes. */
  failure: string | null | undefined;
  successes: number;
  failures: number;
  cancel?: Cancel;
}

/** Probes one replica, and says when its verdict changes. */
export class Health {
  readonly target: ProbeTarget;
  verdict: HealthReport | undefined;

  private readonly checks: Check[];
  private wasReady: boolean;

  constructor(
    attempt: AttemptId,
    replica: LocalReplica,
    private readonly host: AgentHost,
    private readonly changed: (verdict: HealthReport) => void,
  ) {
    this.target = { attempt, port: replica.port, user: replica.user };
    this.wasReady = replica.wasReady;
    const due = replica.probes.filter((probe) => !(probe.untilReady && replica.wasReady));
    // Whatever the probes, a port that no longer answers takes no traffic.
    const probes = due.every((probe) => probe.untilReady) ? [null, ...due] : due;
    this.checks = probes.map((probe) => ({ probe, failure: undefined, successes: 0, failures: 0 }));
    for (const check of this.checks) this.run(check);
  }

  close(): void {
    for (const check of this.checks) check.cancel?.();
  }

  private run(check: Check): void {
    const { probe } = check;
    check.cancel = this.host.probe(this.target, probe, probe?.timeoutMs ?? DEFAULT_TIMEOUT_MS, (failure) => {
      this.count(check, failure);
      if (!(probe?.untilReady && check.failure === null)) {
        check.cancel = this.host.clock.after(this.pauseMs(check), () => this.run(check));
      }
      this.updateVerdict();
    });
  }

  private count(check: Check, failure: string | null): void {
    check.successes = failure === null ? check.successes + 1 : 0;
    check.failures = failure === null ? 0 : check.failures + 1;
    if (check.successes >= (check.probe?.readyAfter ?? 1)) check.failure = null;
    else if (check.failures >= (this.wasReady ? FAILURES_IN_A_ROW : 1)) check.failure = failure;
  }

  private pauseMs({ probe, failure, failures }: Check): number {
    if (failures === 0) return probe?.intervalMs ?? (failure === null ? DEFAULT_INTERVAL_MS : RETRY_MS.most);
    const retryMs = this.wasReady ? RETRY_MS.most : Math.min(RETRY_MS.most, RETRY_MS.first * failures);
    return Math.min(probe?.intervalMs ?? retryMs, retryMs);
  }

  /** A new agent reports nothing until its probes have a result, so restarting it takes no replica out of traffic. */
  private updateVerdict(): void {
    const message = this.checks.find((check) => check.failure)?.failure ?? null;
    const ready = this.checks.every((check) => check.failure === null);
    if ((!ready && message === null) || message === this.verdict?.message) return;
    this.wasReady ||= ready;
    this.verdict = { attempt: this.target.attempt, ready, message };
    this.changed(this.verdict);
  }
}

/** The replicas that the launcher runs. Their probes go on while the agent changes servers. */
export class Replicas {
  private readonly running = new Map<AttemptId, Health>();

  constructor(
    private readonly host: AgentHost,
    private readonly changed: (verdict: HealthReport) => void,
  ) {}

  snapshot(snapshot: LocalReport): void {
    const listed = new Set(snapshot.started.map((start) => start.attempt));
    for (const attempt of this.running.keys()) if (!listed.has(attempt)) this.drop(attempt);
    this.report(snapshot);
  }

  report({ started, exited }: LocalReport): void {
    for (const { attempt, replica } of started) {
      if (!replica || this.running.has(attempt)) continue;
      this.running.set(attempt, new Health(attempt, replica, this.host, this.changed));
    }
    for (const { attempt } of exited) this.drop(attempt);
  }

  verdicts(): HealthReport[] {
    return [...this.running.values()].flatMap((health) => health.verdict ?? []);
  }

  portOf(attempt: AttemptId): AttemptPort | undefined {
    return this.running.get(attempt)?.target;
  }

  clear(): void {
    for (const attempt of this.running.keys()) this.drop(attempt);
  }

  private drop(attempt: AttemptId): void {
    this.running.get(attempt)?.close();
    this.running.delete(attempt);
  }
}

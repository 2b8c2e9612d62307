import type { AttemptId } from "../../model/base/ids.ts";
import type { HealthReport } from "../../model/wire/protocol.ts";
import type { AttemptPort, LocalReport } from "../ipc/messages.ts";
import { Health } from "./health.ts";
import type { AgentHost } from "./host.ts";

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

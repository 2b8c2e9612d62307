import type { AttemptRecord } from "../model/records/attempt.ts";
import type { JobRecord } from "../model/records/job.ts";
import type { Findings } from "./findings.ts";

/** Follows the job that holds the resources of a gang of pods. It is placed once and whole, and may share nodes (P7). */
export class PodGang {
  private readonly places: AttemptRecord[] = [];

  constructor(
    private readonly findings: Findings,
    private readonly job: JobRecord,
  ) {}

  add(attempt: AttemptRecord): void {
    this.places.push(attempt);
  }

  finish(): void {
    const fault = this.places.length > 0 && this.fault();
    if (fault)
      this.findings.add("P7", `job ${this.job.id} holds a gang's resources, but ${fault}`, { attempts: this.places });
  }

  private fault(): string | undefined {
    const { places } = this;
    const { taskCount, parts } = this.job.definition;
    const together = places.filter(({ placedSeq }, at) => placedSeq - at === places[0]?.placedSeq).length;
    if (together !== taskCount || places.length !== taskCount)
      return `${together} of its ${taskCount} were placed together`;
    const nodes = places.toSorted((a, b) => a.position - b.position).map(({ node }) => node);
    for (const { shape, count } of parts) {
      const { size } = new Set(nodes.splice(0, count));
      if (shape.kube?.apart && size < count) return "members that must be apart share a node";
    }
    return undefined;
  }
}

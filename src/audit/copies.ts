import type { JobDefinition } from "../model/job/definition.ts";
import type { AttemptRecord } from "../model/records/attempt.ts";
import type { JobRecord } from "../model/records/job.ts";

/** The copies of one task. */
class Round {
  readonly running = new Set<string>();
  /** What each node has answered, since the count could last have been started again. */
  readonly answers = new Map<string, string>();
  /** The answers from before that. The count may have kept them: a retry leaves an undecided task as it is. */
  readonly earlier = new Map<string, string>();
  /** Every successful result that the task has had, each with the nodes that gave it. */
  readonly successes = new Map<string, Set<string>>();

  restart(): void {
    for (const [node, result] of this.answers) this.earlier.set(node, result);
    this.answers.clear();
  }
}

/** As much of a result as an attempt's record shows. Results that look alike here may still differ in a step's values. */
function resultOf({ exitCode, stdout, files = {} }: AttemptRecord): string {
  const blobs = Object.entries(files).map(([name, { blob }]) => `${name} ${blob}`);
  return JSON.stringify([exitCode, (stdout && ("blob" in stdout ? stdout.blob : stdout.inline)) || null, blobs.sort()]);
}

/** Follows a verified job, whose tasks each run on several nodes and succeed only by agreement. */
export class Copies {
  private readonly rounds = new Map<number, Round>();
  private readonly outvoted = new Set<string>();

  constructor(
    private readonly definition: JobDefinition,
    private readonly verify: { copies: number; share: number },
  ) {}

  /** Why the attempt should not have been placed, if it should not. */
  start({ position, index, node }: AttemptRecord): string | undefined {
    if (!(position >= 0 && position < this.definition.taskCount)) return `the job has no task ${index}`;
    const round = this.rounds.get(position) ?? new Round();
    const { running, answers } = round;
    const { copies } = this.verify;
    const repeats = running.has(node) || answers.has(node);
    this.rounds.set(position, round);
    running.add(node);
    if (repeats) return `${node} had had a copy of task ${index}`;
    if (running.size > copies) return `task ${index} had ${copies} copies running`;
    return running.size + answers.size > 2 * copies - 1
      ? `task ${index} had been given to ${2 * copies - 1} nodes`
      : undefined;
  }

  end(attempt: AttemptRecord): void {
    const { position, node, state, reason } = attempt;
    const round = this.rounds.get(position);
    round?.running.delete(node);
    if (!round || (state !== "succeeded" && reason !== "exit")) return;
    const { answers, earlier, successes } = round;
    const result = resultOf(attempt);
    answers.set(node, result);
    if (state === "succeeded") successes.set(result, (successes.get(result) ?? new Set()).add(node));
    else if (this.definition.policy.retries) {
      // An agreed failure is tried again from the start. Which tasks needed only one result is not in the history.
      const agreeing = [...new Map([...earlier, ...answers]).values()].filter((other) => other === result).length;
      if (this.verify.share < 1 || agreeing >= this.verify.copies) round.restart();
    }
  }

  distrust(node: string): void {
    this.outvoted.add(node);
  }

  reopen(): void {
    for (const round of this.rounds.values()) round.restart();
  }

  /** How the stored record differs from what the copies have made of the job, if it does. */
  disagreement({ counts, state }: JobRecord): string | undefined {
    const { taskCount } = this.definition;
    const { copies, share } = this.verify;
    const rounds = [...this.rounds.values()];
    const running = rounds.filter((round) => round.running.size > 0).length;
    if (counts.running !== running) return `its history gives ${running} running`;
    const agreeingNodes = rounds.map(({ successes }) => [...successes.values()]);
    const agreed = agreeingNodes.filter((sets) => sets.some(({ size }) => size >= copies)).length;
    const isTrusted = (nodes: Set<string>): boolean =>
      nodes.size >= copies || (share < 1 && [...nodes].some((node) => !this.outvoted.has(node)));
    const trusted = agreeingNodes.filter((sets) => sets.some(isTrusted)).length;
    if (counts.succeeded > trusted) return `only ${trusted} of its tasks have a result that can be accepted`;
    const unchecked = state === "succeeded" && agreed < share * taskCount - 1e-9;
    return unchecked ? `${copies} nodes agreed on only ${agreed} of its tasks` : undefined;
  }
}

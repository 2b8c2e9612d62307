import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import type { Berth } from "../../../client/berth.ts";
import type { RemoteProcess } from "../../../client/sessions/remote-process.ts";
import { parseCount } from "../../../formats/batch/values.ts";
import type { Options } from "../../../formats/slurm/options.ts";
import { parseExport, parseTimeLimit } from "../../../formats/slurm/values.ts";
import { DEFAULT_STOP_GRACE_MS } from "../../../model/base/limits.ts";
import { fail } from "../../../model/base/refusal.ts";
import { SPOOL_VARIABLE } from "../../../model/job/slurm-names.ts";
import { inheritedVariables } from "../../submit/submitter.ts";
import { StepClaims } from "./claims.ts";
import { jobNodesOf, type NodeResources, place, planStep, type Share, type StepPlan, TOO_MANY } from "./plan.ts";
import { Streams } from "./streams.ts";
import { forOtherNode, type StepTask, stepVariables, tasksOf, taskVariables } from "./variables.ts";

const PASSED_SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

/** Node's timers fire at once beyond this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Runs one command as several tasks, each a further process of the job's attempt on its node. */
export class Step {
  private readonly job = Number(process.env.BERTH_JOB_ID);
  private readonly ownRank = Number(process.env.BERTH_RANK ?? 0);
  private readonly running = new Set<RemoteProcess>();
  private unfinished = 0;
  private stopping = false;
  private lastSignal: NodeJS.Signals | undefined;

  constructor(
    private readonly messages: Record<"warn" | "printError", (message: string) => void>,
    private readonly berth: Berth,
    private readonly options: Options,
    private readonly spool: string,
  ) {}

  /** Resolves to the highest of its tasks' exit codes. Tasks that were stopped may exit 0, and still did not succeed. */
  async run(command: string[]): Promise<number> {
    const { options } = this;
    const limitMs = options.read("time", parseTimeLimit);
    const waitSeconds = options.read("wait", (value) => parseCount(value, 0));
    const jobNodes = jobNodesOf(process.env);
    const plan = planStep(options, process.env, jobNodes);
    if (plan.gpusFor(1) > 0) await this.findGpus(jobNodes);
    const claims = new StepClaims(this.spool, jobNodes);
    const shares = await this.reserve(plan, jobNodes, claims);
    const number = claims.takeStepNumber();
    const tasks = tasksOf(shares);
    this.unfinished = tasks.length;
    const streams = new Streams(options, number, tasks.length);
    const outputs = tasks.map((task) => streams.outputsOf(task));
    const environments = await Promise.all(shares.map((share) => this.environmentOn(share)));
    const [common, cwd] = [stepVariables(number, shares), resolve(options.text("chdir") ?? ".")];

    for (const signal of PASSED_SIGNALS) process.on(signal, () => this.signal(signal));
    if (limitMs && limitMs <= LONGEST_TIMER_MS) setTimeout(() => this.stop("its time limit has passed"), limitMs);
    const started = await Promise.all(
      tasks.map(async (task) => {
        const env = { ...environments[task.nodeRank], ...common, ...taskVariables(task, plan.bindsGpus) };
        const input = streams.inputOf(task);
        const request = { task: this.indexOf(task.share), command, env, cwd, stdin: input !== undefined };
        return { task, input, remote: await this.berth.exec(this.job, request) };
      }),
    );
    const codes = await Promise.all(
      started.map(async ({ task, input, remote }) => {
        // Only now, or input that the tasks share would flow to the first alone. One that has ended would hold it up.
        if (remote.stdin.writable) input?.pipe(remote.stdin);
        const copies = (["stdout", "stderr"] as const).map((name) =>
          streams.copy(remote[name], outputs[task.rank]?.[name] ?? process[name], task),
        );
        const code = await this.awaitTask(remote, task, copies);
        if (waitSeconds)
          setTimeout(() => this.stop(`its first task ended ${waitSeconds} seconds ago`), waitSeconds * 1000);
        return code;
      }),
    );
    return codes.reduce((highest, code) => Math.max(highest, code), this.stopping ? 1 : 0);
  }

  private async awaitTask(remote: RemoteProcess, { rank, share }: StepTask, copies: Promise<void>[]): Promise<number> {
    this.running.add(remote);
    if (this.lastSignal) remote.signal(this.lastSignal);
    const [{ exitCode, message }] = await Promise.all([remote.exited, ...copies]);
    this.running.delete(remote);
    this.unfinished--;
    if (exitCode === 0 && message) this.messages.warn(`${share.name}: task ${rank}: ${message}`);
    if (exitCode === 0) return 0;
    this.messages.printError(`${share.name}: task ${rank}: ${message ?? `Exited with exit code ${exitCode}`}`);
    if ((this.options.text("kill-on-bad-exit") ?? "0") !== "0") this.stop(`task ${rank} failed`);
    return exitCode;
  }

  /** A step inside another's task would wait for what that task itself holds. */
  private async reserve(plan: StepPlan, jobNodes: NodeResources[], claims: StepClaims): Promise<Share[]> {
    const alone =
      place(plan, jobNodes) ?? fail(`Unable to create step for job ${process.env.SLURM_JOB_ID}: ${TOO_MANY}`);
    const { SLURM_STEP_ID, SLURM_OVERLAP } = process.env;
    return this.options.has("overlap") || SLURM_OVERLAP || SLURM_STEP_ID ? alone : claims.claim(plan);
  }

  private async findGpus(jobNodes: NodeResources[]): Promise<void> {
    const from = this.indexOf({ rank: 0 });
    const tasks = await this.berth.tasks(this.job, { from, limit: jobNodes.length });
    for (const node of jobNodes) node.gpus = tasks[node.rank]?.attempts.at(-1)?.gpus ?? [];
  }

  /** The task of Berth's that holds that node: a gang's rank, or else the one that this process is part of. */
  private indexOf({ rank }: Pick<Share, "rank">): number {
    return process.env.BERTH_RANK === undefined ? Number(process.env.BERTH_TASK_INDEX) : rank;
  }

  private async environmentOn(share: Share): Promise<Record<string, string>> {
    const own = { ...inheritedVariables(), ...(process.env.PATH && { PATH: process.env.PATH }) };
    const cpusPerTask = this.options.text("cpus-per-task");
    const env = {
      ...(this.options.read("export", (list) => parseExport(list, own)) ?? own),
      ...(cpusPerTask && { SLURM_CPUS_PER_TASK: cpusPerTask }),
    };
    if (share.rank === this.ownRank) return env;
    const passed = forOtherNode(env);
    if (!passed.PATH?.includes(this.spool)) return passed;
    // Slurm's commands are in another directory there.
    const asking = await this.berth.exec(this.job, {
      task: share.rank,
      command: ["/bin/sh", "-c", `echo "$${SPOOL_VARIABLE}"`],
    });
    const [spool] = await Promise.all([text(asking.stdout), text(asking.stderr)]);
    return { ...passed, PATH: passed.PATH.replaceAll(this.spool, () => spool.trimEnd()) };
  }

  private signal(signal: NodeJS.Signals): void {
    this.lastSignal = signal;
    for (const remote of this.running) remote.signal(signal);
  }

  private stop(reason: string): void {
    if (this.stopping || this.unfinished === 0) return;
    this.stopping = true;
    this.messages.printError(`stopping the step: ${reason}`);
    this.signal("SIGTERM");
    setTimeout(() => this.signal("SIGKILL"), DEFAULT_STOP_GRACE_MS);
  }
}

import { constants, createReadStream, createWriteStream, openSync } from "node:fs";
import { dirname } from "node:path";
import type { Readable, Writable } from "node:stream";
import { readOpenMode } from "../../../formats/slurm/job.ts";
import type { Options } from "../../../formats/slurm/options.ts";
import { forSystem } from "../../../model/base/raw-text.ts";
import { fail } from "../../../model/base/refusal.ts";
import { expandFilePattern, type FileNames, NO_INDEX } from "../../../model/job/slurm-names.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { systemReason } from "../../../platform/os/files.ts";
import { WholeLines } from "../../../platform/streams/whole-lines.ts";
import { LabelledLines } from "../../terminal/labelled-lines.ts";
import { hasRedirectedInput, standardInput } from "../../terminal/standard-streams.ts";
import type { StepTask } from "./variables.ts";

const { O_APPEND, O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY } = constants;

function open(path: string, flags: number): number {
  try {
    if (flags & O_CREAT) makeDirectorySync(dirname(path));
    return openSync(forSystem(path), flags);
  } catch (error) {
    return fail(`cannot open ${path}: ${systemReason(error)}`);
  }
}

/** Resolves once it is written, so that a slow file slows its task and `srun` can exit with nothing left over. */
function writeOut(target: Writable, bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) => target.write(bytes, (error) => (error ? reject(error) : resolve())));
}

async function copyInLines(from: Readable, to: Writable): Promise<void> {
  let written: Promise<void> | undefined;
  const lines = new WholeLines((bytes) => {
    written = writeOut(to, bytes);
    // A prompt is written between two chunks, and its failure is heard of with the next.
    written.catch(() => undefined);
  });
  for await (const chunk of from) {
    lines.add(chunk);
    await written;
  }
  lines.flush();
  await written;
}

/** Where the input of a step's tasks comes from and their output goes. `srun` itself opens every file, on its own node. */
export class Streams {
  private readonly files = new Map<string, Writable>();
  private readonly labelled = new Map<Writable, LabelledLines>();

  constructor(
    private readonly options: Options,
    private readonly step: number,
    private readonly taskCount: number,
  ) {}

  inputOf(task: StepTask): Readable | undefined {
    const source = this.options.text("input") ?? "all";
    if (/^none$/i.test(source) || (/^\d+$/.test(source) && Number(source) !== task.rank)) return undefined;
    if (!/^(all|\d+)$/i.test(source)) return createReadStream("", { fd: open(this.expand(source, task), O_RDONLY) });
    return hasRedirectedInput() || process.stdin.isTTY ? standardInput().setMaxListeners(0) : undefined;
  }

  outputsOf(task: StepTask): { stdout: Writable; stderr: Writable } {
    const [output, error = output] = [this.options.text("output"), this.options.text("error")];
    return { stdout: this.target(output, task, process.stdout), stderr: this.target(error, task, process.stderr) };
  }

  /** Several tasks' output is passed on in whole lines, so that none is cut by another's. */
  async copy(from: Readable, to: Writable, { rank }: StepTask): Promise<void> {
    if (this.options.has("label")) return this.copyLabelled(from, to, rank);
    if (this.taskCount > 1 && !this.options.has("unbuffered")) return copyInLines(from, to);
    for await (const chunk of from) await writeOut(to, chunk);
  }

  private async copyLabelled(from: Readable, to: Writable, rank: number): Promise<void> {
    // The two standard streams mostly lead to one terminal or file.
    const place = to === process.stderr ? process.stdout : to;
    const lines = this.labelled.get(place) ?? new LabelledLines();
    this.labelled.set(place, lines);
    const label = `${String(rank).padStart(String(this.taskCount - 1).length)}: `;
    const source = { label, write: (bytes: Buffer): Promise<void> => writeOut(to, bytes) };
    for await (const chunk of from) await lines.add(source, chunk);
    await lines.end(source);
  }

  private target(pattern: string | undefined, task: StepTask, usual: Writable): Writable {
    if (pattern === undefined || /^all$/i.test(pattern)) return usual;
    const path = /^none$/i.test(pattern) ? "/dev/null" : this.expand(pattern, task);
    const appends = readOpenMode(this.options) ?? process.env.SLURM_OPEN_MODE === "a";
    const known = this.files.get(path);
    if (known) return known;
    const file = createWriteStream("", { fd: open(path, O_WRONLY | O_CREAT | O_APPEND | (appends ? 0 : O_TRUNC)) });
    this.files.set(path, file);
    // The writer hears of a failure through its callback.
    return file.on("error", () => undefined);
  }

  private expand(pattern: string, { rank, nodeRank, share }: StepTask): string {
    const { SLURM_JOB_ID: j = "", SLURM_ARRAY_JOB_ID: A = j, SLURM_ARRAY_TASK_ID: a = NO_INDEX } = process.env;
    const { SLURM_JOB_NAME: jobName = "", SLURM_JOB_USER: u = "" } = process.env;
    const x = this.options.text("job-name") ?? jobName;
    const names: FileNames = { j, A, a, u, x, J: `${j}.${this.step}`, s: `${this.step}`, N: share.name };
    return expandFilePattern(pattern, { ...names, n: `${nodeRank}`, t: `${rank}` });
  }
}

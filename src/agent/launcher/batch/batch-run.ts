import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { forSystem } from "../../../model/base/raw-text.ts";
import type { Batch } from "../../../model/job/batch-spec.ts";
import {
  commandFile,
  expandFilePattern,
  type FileNames,
  SLURM_COMMANDS,
  SPOOL_VARIABLE,
} from "../../../model/job/slurm-names.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import type { Account } from "../../os/accounts.ts";
import type { OutputName, OutputNames } from "../output/output-file.ts";
import { writeWithMode } from "../processes/scratch.ts";
import type { SpawnPlan } from "../processes/spawner.ts";
import { redirect } from "../processes/wrapper.ts";
import { batchVariables, fileNames, HOSTS_FILE, hostsOfTasks } from "./variables.ts";

const PROGRAM_URL = new URL("./berth.js", import.meta.url).href;

/** `#!/bin/bash -l` and its like. */
const LOGIN_SHELL = /\/(ba|da|k|z)?sh (-[a-z]*l[a-z]*|--login)$/;

/** A login shell's profile may replace the PATH, as Debian's does, so the commands go back on it afterwards. */
const AFTER_PROFILE = `PATH="$${SPOOL_VARIABLE}/bin:$PATH"; . "$0"`;

/** What an attempt of a Slurm or LoadLeveler job has that others lack. */
export class BatchRun {
  readonly variables: Record<string, string>;

  private readonly names: FileNames;
  private readonly spool: string;
  /** The other nodes of a job only wait for the processes that its script starts there. */
  private readonly runsScript: boolean;

  constructor(
    private readonly launch: Launch,
    private readonly batch: Batch,
    account: Account | null,
    makeDirectory: (fill: (directory: string) => void) => string,
  ) {
    this.runsScript = launch.order.part === 0;
    this.names = fileNames(launch, batch, account);
    this.spool = makeDirectory((directory) => this.fill(directory));
    this.variables = batchVariables(launch, batch, account, this.spool);
  }

  path(path: string): string {
    return this.batch.system === "slurm" ? `${join(this.spool, "bin")}:${path}` : path;
  }

  command(command: string[]): string[] {
    if (!this.runsScript) return command;
    const { script, system, arguments: rest = [] } = this.batch;
    if (script === undefined) return [...command, ...rest];
    const logsIn = system === "slurm" && LOGIN_SHELL.test(command.join(" "));
    return [...command, ...(logsIn ? ["-c", AFTER_PROFILE] : []), this.scriptIn(this.spool), ...rest];
  }

  /** Through two pipes, output and errors would not reach their one file in the order in which they were written. */
  redirect(plan: SpawnPlan): SpawnPlan {
    const { input, error } = this.batch;
    const mergesErrors = error === undefined || error === this.launch.payload.output;
    if (!this.runsScript || (input === undefined && !mergesErrors)) return plan;
    return redirect(plan, input && expandFilePattern(input, this.names), mergesErrors);
  }

  files(): OutputNames {
    if (!this.runsScript) return {};
    const { output } = this.launch.payload;
    const { error } = this.batch;
    return {
      stdout: output === null ? undefined : this.file(output),
      stderr: error === undefined || error === output ? undefined : this.file(error),
    };
  }

  private file(pattern: string): OutputName {
    const { order } = this.launch;
    const { append, member, system } = this.batch;
    const name = expandFilePattern(pattern, this.names);
    const hasSiblings = system === "slurm" && (member !== undefined || (!order.gang && order.taskCount > 1));
    const isSiblingsToo = hasSiblings && name === expandFilePattern(pattern, { ...this.names, a: "", j: "", J: "" });
    const shared = append === true || isSiblingsToo;
    return { name, fresh: !shared && order.restartCount === 0, shared };
  }

  private scriptIn(directory: string): string {
    return join(directory, `${this.batch.system}_script`);
  }

  private fill(directory: string): void {
    const { script, system } = this.batch;
    if (script !== undefined && this.runsScript) writeWithMode(this.scriptIn(directory), forSystem(script), 0o755);
    if (system === "loadleveler") {
      writeWithMode(join(directory, HOSTS_FILE), `${hostsOfTasks(this.launch, this.batch).join("\n")}\n`, 0o644);
      return;
    }
    const commands = join(directory, "bin");
    mkdirSync(commands);
    chmodSync(commands, 0o755);
    for (const name of SLURM_COMMANDS) {
      writeWithMode(join(commands, name), commandFile(name, process.execPath, PROGRAM_URL), 0o755);
    }
  }
}

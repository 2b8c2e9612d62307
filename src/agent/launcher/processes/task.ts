import { join } from "node:path";
import type { Container } from "../../../model/environment-spec.ts";
import type { OutputStream } from "../../../model/protocol.ts";
import { formatSize } from "../../../model/quantities.ts";
import { MILLI_CPUS } from "../../../model/resources.ts";
import { describeError } from "../../errors.ts";
import type { Containers } from "../containers/containers.ts";
import { INSIDE, layOutFiles } from "../containers/mounts.ts";
import type { Launch, ProcessEnd, Running, StopSignal } from "../host.ts";
import type { Capture } from "../output/capture.ts";
import { OutputFile } from "../output/output-file.ts";
import { type Account, type Accounts, withRightsOf } from "./accounts.ts";
import type { Cgroup, Cgroups } from "./cgroups.ts";
import { hostfileText, searchPath, taskEnvironment } from "./environment.ts";
import { checkPortIsFree } from "./ports.ts";
import { checkDirectory, commandOf, findProgram, type Search, spawnFailure } from "./programs.ts";
import { findPython, pathWithPython, writePythonCommands } from "./python.ts";
import { type Scratch, writeWithMode } from "./scratch.ts";
import { NOT_RUNNING, type ProgramExit, type Spawner, type SpawnPlan } from "./spawner.ts";
import { Unstartable } from "./unstartable.ts";
import { SHELL, wrap } from "./wrapper.ts";

/** What all tasks of a launcher share. */
export interface Machine {
  spawner: Spawner;
  accounts: Accounts;
  scratch: Scratch;
  cgroups: Cgroups | undefined;
  containers: Containers;
  /** Programs that were found a moment ago, by job, directory, name and PATH. */
  programs: Map<string, string>;
}

/** One attempt's program or container, and all that is borrowed for it until it is gone. */
export class Task implements Running {
  private readonly machine: Machine;
  private readonly launch: Launch;
  private readonly capture: Capture;
  private readonly ended: (end: ProcessEnd) => void;
  private readonly directories: string[] = [];
  private outputFile: OutputFile | undefined;
  private cgroup: Cgroup | undefined;
  private running = NOT_RUNNING;

  constructor(machine: Machine, launch: Launch, capture: Capture, ended: (end: ProcessEnd) => void) {
    this.machine = machine;
    this.launch = launch;
    this.capture = capture;
    this.ended = ended;
    try {
      const account = machine.accounts.accountFor(launch.order.unixUser, launch.node);
      checkPortIsFree(launch);
      if (launch.payload.container) this.contain(launch.payload.container, account);
      else this.spawn(this.prepare(account));
    } catch (error) {
      this.fail(error);
    }
  }

  signal(signal: StopSignal): boolean {
    return this.running.signal(signal);
  }

  /** Called now and then while it runs. Under cgroup v1 the kernel kills only one process of a task. */
  inspect(): void {
    this.capture.persist();
    if (this.ranOutOfMemory()) this.running.signal("SIGKILL");
  }

  private contain(spec: Container, account: Account | null): void {
    const { launch } = this;
    const files = this.makeDirectory(null, (directory) => layOutFiles(directory, launch, account));
    this.openOutputFile(launch.payload.cwd ?? join(files, INSIDE.scratch), account);
    const { running, gone } = this.machine.containers.start({ launch, spec, account, files, output: this.output });
    this.running = running;
    gone.then(
      ({ exitCode, ranOutOfMemory }) => this.exited({ exitCode, cpuMs: null, peakMemoryBytes: null }, ranOutOfMemory),
      (error) => this.fail(error),
    );
  }

  private prepare(account: Account | null): SpawnPlan {
    const { order, payload, node } = this.launch;
    const cwd = payload.cwd ?? this.makeDirectory(account);
    const argv = commandOf(this.launch);
    const search = { path: searchPath(payload, account), cwd, account, node };
    if (payload.python) search.path = this.providePython(payload.python, search);
    const file = this.locate(argv[0] ?? "", search);
    this.openOutputFile(cwd, account);

    const env = taskEnvironment(this.launch, account, {
      cwd,
      path: search.path,
      hostfile: this.writeHostfile(account),
    });
    const plan = { file, argv, env, cwd, pipeOwner: null };
    const limits = { memoryBytes: order.memoryLimitBytes, milliCpus: order.resources[MILLI_CPUS] ?? 0 };
    if (limits.memoryBytes !== null || limits.milliCpus > 1000) this.cgroup = this.machine.cgroups?.acquire(limits);
    return this.cgroup || account ? wrap(plan, this.cgroup?.joinFiles ?? [], account) : plan;
  }

  /** Returns the task's PATH. */
  private providePython(version: string, search: Search): string {
    const python = withRightsOf(search.account, () => findPython(version, search));
    const commands = this.makeDirectory(search.account, (directory) => writePythonCommands(directory, python, version));
    return pathWithPython(search.path, commands, python);
  }

  private openOutputFile(cwd: string, account: Account | null): void {
    const { output } = this.launch.payload;
    if (output !== null) this.outputFile = new OutputFile(output, this.launch, cwd, account);
  }

  private locate(name: string, search: Search): string {
    const key = `${this.launch.order.job}\0${search.cwd}\0${name}\0${search.path}`;
    let file = this.machine.programs.get(key);
    if (file === undefined) {
      file = withRightsOf(search.account, () => {
        checkDirectory(search);
        return findProgram(name, search);
      });
      this.machine.programs.set(key, file);
    }
    return file;
  }

  private makeDirectory(account: Account | null, fill?: (directory: string) => void): string {
    const directory = this.machine.scratch.create(account, fill);
    this.directories.push(directory);
    return directory;
  }

  private writeHostfile(account: Account | null): string | null {
    const text = hostfileText(this.launch);
    if (text === null) return null;
    return `${this.makeDirectory(account, (directory) => writeWithMode(`${directory}/hostfile`, text, 0o644))}/hostfile`;
  }

  private readonly output = (stream: OutputStream, chunk: Buffer): void => {
    this.capture.append(stream, chunk);
    this.outputFile?.write(chunk);
  };

  private spawn(plan: SpawnPlan): void {
    const running = this.machine.spawner.spawn(plan, {
      output: this.output,
      gone: (exit) => this.exited(exit, this.ranOutOfMemory()),
      failed: (code) => {
        // As `execvp` does, for a script with no `#!` line.
        if (code === "ENOEXEC" && plan.file !== SHELL) {
          this.spawn({ ...plan, file: SHELL, argv: ["sh", plan.file, ...plan.argv.slice(1)] });
        } else {
          const { order, payload, node } = this.launch;
          this.fail(spawnFailure(payload.commands[order.part]?.[0] ?? "", code, node));
        }
      },
    });
    if (running !== NOT_RUNNING) this.running = running;
  }

  private ranOutOfMemory(): boolean {
    return this.cgroup !== undefined && this.machine.cgroups?.ranOutOfMemory(this.cgroup) === true;
  }

  private exited(exit: ProgramExit, ranOut: boolean): void {
    const limitBytes = this.launch.order.memoryLimitBytes;
    this.release(ranOut);
    const message = ranOut
      ? limitBytes === null
        ? "it was killed because the node ran out of memory"
        : `it was killed for using more than its ${formatSize(limitBytes)} of memory; ask for more with --memory`
      : (this.outputFile?.problem ?? null);
    this.ended({ ending: ranOut ? "memory" : "exited", message, ...exit, ...this.capture.seal() });
  }

  private fail(error: unknown): void {
    const { message, exitCode } =
      error instanceof Unstartable
        ? error
        : new Unstartable(`node ${this.launch.node} could not start it: ${describeError(error)}`);
    this.release(false);
    const unmeasured = { cpuMs: null, peakMemoryBytes: null, ...this.capture.seal() };
    setImmediate(() => this.ended({ ending: "unstartable", message, exitCode, ...unmeasured }));
  }

  private release(ranOutOfMemory: boolean): void {
    this.outputFile?.close();
    if (this.cgroup) this.machine.cgroups?.release(this.cgroup, ranOutOfMemory);
    this.cgroup = undefined;
    for (const directory of this.directories) this.machine.scratch.remove(directory);
  }
}

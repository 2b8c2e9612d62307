import { join } from "node:path";
import type { Container } from "../../../model/environment-spec.ts";
import type { Cancel } from "../../../model/host.ts";
import { commandOf, hostfileText } from "../../../model/launch.ts";
import type { OutputStream } from "../../../model/protocol.ts";
import { formatSize } from "../../../model/quantities.ts";
import { MILLI_CPUS } from "../../../model/resources.ts";
import { coalesce } from "../../../platform/coalesce.ts";
import { describeError } from "../../../platform/errors.ts";
import type { FairLimiter } from "../../../platform/fair-limiter.ts";
import { listenersOn } from "../../listeners.ts";
import { BatchRun } from "../batch/batch-run.ts";
import type { ContainerRun } from "../containers/container.ts";
import type { Containers } from "../containers/containers.ts";
import { INSIDE, layOutFiles } from "../containers/mounts.ts";
import { socketsInside } from "../containers/sockets.ts";
import { Cargo, type Haul, hasCargo } from "../files/cargo.ts";
import type { Depot } from "../files/depot.ts";
import { PrivateTmp } from "../files/private-tmp.ts";
import { withHaul, withScript } from "../files/results.ts";
import type { ValueRoom } from "../files/value-room.ts";
import type { Launch, ProcessEnd, ProcessWatcher, Running, StopSignal } from "../host.ts";
import type { OwnListeners } from "../messages.ts";
import type { Capture } from "../output/capture.ts";
import { OutputFile, type OutputName, outputName } from "../output/output-file.ts";
import type { OutputTurns, Printer } from "../output/turns.ts";
import { ContainerGuest, containerReader } from "../sessions/container-guest.ts";
import { Doors } from "../sessions/doors.ts";
import { hostReader, type Site, startHostGuest } from "../sessions/host-guest.ts";
import type { Switchboard } from "../sessions/switchboard.ts";
import { type Account, type Accounts, withRightsOf } from "./accounts.ts";
import type { Cgroup, Cgroups } from "./cgroups.ts";
import { searchPath, taskEnvironment } from "./environment.ts";
import type { GpuFence } from "./gpu-fence.ts";
import { describeKilled } from "./leftovers.ts";
import { findSockets, ownAmong } from "./own-listeners.ts";
import { PeakMemory } from "./peak-memory.ts";
import { checkPortIsFree } from "./ports.ts";
import { checkDirectory, checkRawBytes, findProgram, type Search, spawnFailure } from "./programs.ts";
import { findPython, pathWithPython, writePythonCommands } from "./python.ts";
import { type Scratch, writeWithMode } from "./scratch.ts";
import { NOT_RUNNING, type ProgramExit, type Spawned, type Spawner, type SpawnPlan } from "./spawner.ts";
import { Unstartable } from "./unstartable.ts";
import { warnListeners } from "./warning.ts";
import { SHELL, wrap } from "./wrapper.ts";

const UNMEASURED = { cpuMs: null, peakMemoryBytes: null };

/** What all tasks of a launcher share. */
export interface Machine {
  spawner: Spawner;
  accounts: Accounts;
  scratch: Scratch;
  cgroups: Cgroups | undefined;
  gpuFence: GpuFence | undefined;
  containers: Containers;
  depot: Depot;
  switchboard: Switchboard;
  /** The processes that move tasks' files, and the further processes that clients start. */
  porters: FairLimiter;
  guests: FairLimiter;
  values: ValueRoom;
  outputTurns: OutputTurns;
  /** Programs that were found a moment ago, by job, directory, name and PATH. */
  programs: Map<string, string>;
}

/** One attempt's program or container, and all that is borrowed for it until it is gone. */
export class Task implements Running, Printer {
  readonly doors: Doors;
  readonly user: string;
  private readonly machine: Machine;
  private launch: Launch;
  private readonly capture: Capture;
  private readonly watcher: ProcessWatcher;
  private readonly directories: string[] = [];
  private outputFile: OutputFile | undefined;
  private errorFile: OutputFile | undefined;
  private cgroup: Cgroup | undefined;
  private cargo: Cargo | undefined;
  private tmp: PrivateTmp | undefined;
  private running: Spawned = NOT_RUNNING;
  private container: ContainerRun | undefined;
  private peak: PeakMemory | undefined;
  private readonly program: { mark: number | undefined; account: Account | null } = { mark: undefined, account: null };
  private readonly held = { byReader: false, forTurn: false };
  private stopListening: Cancel | undefined;

  constructor(machine: Machine, launch: Launch, capture: Capture, watcher: ProcessWatcher) {
    this.machine = machine;
    this.launch = launch;
    this.user = launch.order.user;
    this.capture = capture;
    this.watcher = watcher;
    // A terminal keeps pace with its own client.
    if (!launch.payload.stdin?.terminal) capture.hold = (held) => this.holdFor("byReader", held);
    this.doors = new Doors(launch.order.stopGraceMs, {
      takePlace: () => machine.guests.tryTake(this.user),
      printed: (printer, bytes) => machine.outputTurns.printed(this.user, printer, bytes),
    });
    try {
      const account = machine.accounts.accountFor(launch.order.unixUser, launch.node);
      this.program.account = account;
      checkPortIsFree(launch);
      checkRawBytes(launch, machine.spawner);
      if (launch.payload.stdin) {
        const { stopGraceMs } = launch.order;
        this.doors.attend(launch.payload.stdin, {
          account,
          stopGraceMs,
          output: this.output,
          signal: this.signal.bind(this),
        });
      }
      if (hasCargo(launch.payload)) this.cargo = new Cargo(machine, launch, account, this.directories, watcher.expects);
      if (launch.payload.container) this.contain(launch.payload.container, account);
      else if (this.cargo) this.loadAndSpawn(this.cargo, account).catch((error) => this.fail(error));
      else this.spawn(this.prepare(account));
    } catch (error) {
      this.fail(error);
    }
  }

  signal(signal: StopSignal): boolean {
    this.doors.stop(signal);
    // A container's runtime cannot end while its output is held.
    if (signal === "SIGKILL") this.capture.stopHolding();
    return this.running.signal(signal);
  }

  warn(signal: string): boolean {
    const warns = this.launch.payload.batch?.warns;
    const { tree } = this.running;
    if (warns === "script") return tree !== undefined && !tree.gone && warnListeners([tree.leader], signal).length > 0;
    const guestsListen = this.doors.warn(signal);
    if (warns === "steps") return guestsListen;
    return this.running.warn?.(signal) || guestsListen;
  }

  holdForTurn(held: boolean): void {
    this.holdFor("forTurn", held);
  }

  /** Whether a process with that mark and account is one of this attempt's. Any process can give itself any mark. */
  owns(mark: number, uid: number): boolean {
    if (mark !== this.program.mark && !this.doors.hasGuestWith(mark)) return false;
    return uid === (this.program.account?.uid ?? process.getuid?.());
  }

  async listenersOn(port: number): Promise<OwnListeners> {
    const listeners = await listenersOn(port);
    return ownAmong(listeners, await this.sockets(), port === this.launch.order.port);
  }

  /** Called now and then while it runs. Under cgroup v1 the kernel kills only one process of a task. */
  inspect(): void {
    this.capture.persist();
    this.capture.trim();
    const { tree } = this.running;
    if (tree && !tree.gone) {
      this.peak ??= new PeakMemory();
      this.peak.look(tree.leader);
    }
    if (this.ranOutOfMemory()) this.running.signal("SIGKILL");
  }

  private readonly sockets = coalesce(() => {
    const { container, program } = this;
    return findSockets(
      this.members(),
      program.account,
      async () => container && socketsInside(container.runtime, container.name),
    );
  });

  private async *members(): AsyncIterable<number> {
    const isStranger = (uid: number): boolean => this.machine.accounts.isAnothers(uid, this.program.account);
    yield* (await this.container?.processes()) ?? this.running?.members?.(isStranger) ?? [];
    for (const guest of this.doors.allGuests()) yield* guest.members(isStranger);
  }

  private holdFor(reason: keyof Task["held"], held: boolean): void {
    this.held[reason] = held;
    this.running.hold?.(this.held.byReader || this.held.forTurn);
  }

  private contain(spec: Container, account: Account | null): void {
    const { cargo } = this;
    const launch = this.launch.payload.script === undefined ? this.launch : withScript(this.launch, INSIDE.script);
    const files = this.makeDirectory(null, (directory) => layOutFiles(directory, launch, account));
    this.openOutputFiles(launch.payload.cwd ?? join(files, INSIDE.scratch), account);
    this.stopListening = this.machine.switchboard.listenAt(join(files, INSIDE.socket), launch.order, account);
    const { running, gone } = this.machine.containers.start({
      launch,
      spec,
      account,
      files,
      cargo,
      stdio: this.doors.stdio,
      output: this.output,
      exited: ({ exitCode, ranOutOfMemory }) => this.checkpoint({ exitCode, ...UNMEASURED }, ranOutOfMemory),
    });
    this.running = this.container = running;
    this.doors.open({
      account,
      start: (request, stdio) => new ContainerGuest(running, request, stdio),
      reader: () => containerReader(running, launch.order.attempt),
    });
    gone.then(
      ({ exitCode, ranOutOfMemory }) => this.exited({ exitCode, ...UNMEASURED }, ranOutOfMemory),
      (error) => this.fail(error),
    );
  }

  private async loadAndSpawn(cargo: Cargo, account: Account | null): Promise<void> {
    const { payload, node } = this.launch;
    this.running = cargo;
    if (payload.privateTmp) {
      this.tmp = PrivateTmp.open(() => this.makeDirectory(null));
      if (!this.tmp)
        this.output("stderr", Buffer.from(`berth: node ${node} allows no private /tmp; using the node's\n`));
    }
    if (payload.script !== undefined)
      this.launch = withScript(this.launch, this.writeFile("script", payload.script, account));
    const cwd = payload.cwd ?? this.makeDirectory(account);
    withRightsOf(account, () => checkDirectory({ cwd, node }));
    await cargo.load({ cwd, windows: this.tmp?.windows ?? [] });
    if (cargo.stoppedWith !== undefined) throw new Error("it was stopped");
    this.spawn(this.prepare(account, cwd));
  }

  private prepare(account: Account | null, cwd = this.launch.payload.cwd ?? this.makeDirectory(account)): SpawnPlan {
    const { order, payload, node } = this.launch;
    const batch =
      payload.batch && new BatchRun(this.launch, payload.batch, account, (fill) => this.makeDirectory(account, fill));
    const argv = batch ? batch.command(commandOf(this.launch)) : commandOf(this.launch);
    const search = { path: searchPath(payload, account), cwd, account, node };
    if (payload.python) search.path = this.providePython(payload.python, search);
    const file = this.locate(argv[0] ?? "", search);
    if (batch) search.path = batch.path(search.path);
    this.openOutputFiles(cwd, account, batch);

    const fence = this.machine.gpuFence?.joinFile(order.gpus);
    const places = { cwd, path: search.path, hostfile: this.writeHostfile(account), ownGpusOnly: fence !== undefined };
    const env = taskEnvironment(this.launch, account, places, batch?.variables);
    const bare = { file, argv, env, cwd, pipeOwner: null };
    const plan = batch ? batch.redirect(bare) : bare;
    const limits = { memoryBytes: order.memoryLimitBytes, milliCpus: order.resources[MILLI_CPUS] ?? 0 };
    if (limits.memoryBytes !== null || limits.milliCpus > 1000) this.cgroup = this.machine.cgroups?.acquire(limits);
    const confine = (each: SpawnPlan): SpawnPlan => {
      const wrapped = wrap(each, (this.cgroup?.joinFiles ?? []).concat(fence ?? []), account, payload.umask);
      return this.tmp?.around(wrapped) ?? wrapped;
    };
    const site: Site = {
      spawner: this.machine.spawner,
      search,
      env,
      hasPrivateTmp: this.tmp !== undefined,
      graceMs: order.stopGraceMs,
      confine,
    };
    this.doors.open({
      account,
      start: (request, stdio) => startHostGuest(site, request, stdio),
      reader: async () => hostReader(this.running, this.doors.stdio),
    });
    const { stdio } = this.doors;
    const needsWrapper = this.tmp || this.cgroup || fence || account || payload.umask || stdio?.isTerminal;
    const confined = needsWrapper ? confine(plan) : plan;
    return stdio?.connect(confined) ?? confined;
  }

  /** Returns the task's PATH. */
  private providePython(version: string, search: Search): string {
    const python = withRightsOf(search.account, () => findPython(version, search));
    const commands = this.makeDirectory(search.account, (directory) => writePythonCommands(directory, python, version));
    return pathWithPython(search.path, commands, python);
  }

  private openOutputFiles(cwd: string, account: Account | null, batch?: BatchRun): void {
    const { payload, node } = this.launch;
    const open = (name: OutputName | undefined): OutputFile | undefined =>
      name && new OutputFile(name, node, cwd, account);
    if (batch) {
      const { stdout, stderr } = batch.files();
      this.outputFile = open(stdout);
      this.errorFile = open(stderr);
    } else if (payload.output !== null) this.outputFile = open(outputName(payload.output, this.launch));
  }

  private locate(name: string, search: Search): string {
    // From here, a path may not lead where it does for the task.
    if (this.tmp && name.includes("/")) return name;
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
    const directory = this.machine.scratch.create(account, fill, this.tmp?.home);
    this.directories.push(directory);
    return directory;
  }

  private writeHostfile(account: Account | null): string | null {
    const text = hostfileText(this.launch);
    return text === null ? null : this.writeFile("hostfile", text, account);
  }

  private writeFile(name: "hostfile" | "script", text: string, account: Account | null): string {
    const mode = name === "script" ? 0o755 : 0o644;
    return join(
      this.makeDirectory(account, (directory) => writeWithMode(join(directory, name), text, mode)),
      name,
    );
  }

  private readonly output = (stream: OutputStream, chunk: Buffer): void => {
    this.capture.append(stream, chunk);
    ((stream === "stderr" && this.errorFile) || this.outputFile)?.write(chunk);
    this.machine.outputTurns.printed(this.user, this, chunk.length);
  };

  private spawn(plan: SpawnPlan): void {
    plan.graceMs = this.launch.order.stopGraceMs;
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
    if (running === NOT_RUNNING) return;
    this.running = running;
    this.program.mark = running.tree?.mark;
  }

  private ranOutOfMemory(): boolean {
    return this.cgroup !== undefined && this.machine.cgroups?.ranOutOfMemory(this.cgroup) === true;
  }

  private exited(exit: ProgramExit, ranOut: boolean): void {
    this.doors.close({ exitCode: exit.exitCode, message: null }, () => this.emptied(exit, ranOut));
  }

  private endOf(exit: ProgramExit, ranOut: boolean): ProcessEnd {
    const limitBytes = this.launch.order.memoryLimitBytes;
    const message = ranOut
      ? limitBytes === null
        ? "it was killed because the node ran out of memory"
        : `it was killed for using more than its ${formatSize(limitBytes)} of memory; ask for more with --memory`
      : (this.doors.problem ?? describeKilled(exit.exitCode, this.running.tree?.leftovers?.killed));
    const end: ProcessEnd = { ending: ranOut ? "memory" : "exited", message, ...exit, ...this.capture.seal() };
    if (this.peak) end.peakMemoryBytes = this.peak.with(exit.peakMemoryBytes, limitBytes);
    for (const file of [this.outputFile, this.errorFile]) {
      file?.close();
      if (file?.loss) end.missing = [...(end.missing ?? []), file.loss];
    }
    return end;
  }

  private withFiles(end: ProcessEnd, haul: Haul): ProcessEnd {
    return withHaul(end, haul, this.launch.payload.keepResult ? this.capture.stdout : null);
  }

  /** Seeing to its files takes time, and a program that has ended must not run again because the launcher dies then. */
  private checkpoint(exit: ProgramExit, ranOut: boolean): void {
    const haul = this.cargo?.untouched();
    if (haul) this.watcher.exited(this.withFiles(this.endOf(exit, ranOut), haul));
  }

  private emptied(exit: ProgramExit, ranOut: boolean): void {
    const end = this.endOf(exit, ranOut);
    const finish = (whole: ProcessEnd): void => {
      this.release(ranOut || this.ranOutOfMemory(), whole.directories);
      this.watcher.ended(whole);
    };
    if (this.cargo) {
      this.checkpoint(exit, ranOut);
      this.running = this.cargo;
      void this.cargo.unload().then((haul) => finish(this.withFiles(end, haul)));
    } else finish(end);
  }

  private fail(error: unknown): void {
    const stoppedWith = this.cargo?.stoppedWith;
    if (stoppedWith !== undefined) {
      this.exited({ exitCode: stoppedWith, ...UNMEASURED }, false);
      return;
    }
    const { message, exitCode } =
      error instanceof Unstartable
        ? error
        : new Unstartable(`node ${this.launch.node} could not start it: ${describeError(error)}`);
    this.doors.close({ exitCode: exitCode ?? 1, message }, () => {
      this.release(false);
      const unmeasured = { ...UNMEASURED, ...this.capture.seal() };
      setImmediate(() => this.watcher.ended({ ending: "unstartable", message, exitCode, ...unmeasured }));
    });
  }

  private release(ranOutOfMemory: boolean, kept: string[] = []): void {
    this.stopListening?.();
    this.machine.switchboard.hangUp(this.launch.order.attempt);
    this.outputFile?.close();
    this.errorFile?.close();
    if (this.cgroup) this.machine.cgroups?.release(this.cgroup, ranOutOfMemory);
    this.cgroup = undefined;
    for (const directory of this.directories) if (!kept.includes(directory)) this.machine.scratch.remove(directory);
  }
}

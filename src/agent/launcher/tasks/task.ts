import { join } from "node:path";
import type { Cancel } from "../../../model/base/host.ts";
import { formatSize } from "../../../model/base/quantities.ts";
import { MILLI_CPUS } from "../../../model/base/resources.ts";
import type { Container } from "../../../model/job/environment-spec.ts";
import { commandOf, type Launch } from "../../../model/wire/launch.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import { coalesce } from "../../../platform/coalesce.ts";
import { describeError } from "../../../platform/errors.ts";
import type { OwnListeners } from "../../ipc/messages.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { listenersOn } from "../../os/listeners.ts";
import { BatchRun } from "../batch/batch-run.ts";
import type { ContainerRun } from "../containers/container.ts";
import { ContainerExec, containerReader } from "../containers/exec.ts";
import { INSIDE, layOutFiles } from "../containers/mounts.ts";
import { socketsInside } from "../containers/sockets.ts";
import type { ProcessEnd, ProcessWatcher, Running, StopSignal } from "../control/host.ts";
import type { Capture } from "../output/capture.ts";
import { OutputFiles } from "../output/output-file.ts";
import type { OutputSource } from "../output/turns.ts";
import { describeKilled } from "../processes/leftovers.ts";
import { checkPortIsFree, findSockets, ownAmong } from "../processes/own-listeners.ts";
import { checkDirectory, checkRawBytes, spawnFailure } from "../processes/programs.ts";
import { NOT_RUNNING, type ProgramExit, type Spawned, type SpawnPlan } from "../processes/spawner.ts";
import { warnListeners } from "../processes/trees.ts";
import { Unstartable } from "../processes/unstartable.ts";
import { SHELL, wrap } from "../processes/wrapper.ts";
import { type HostContext, hostReader, startHostExec } from "../sessions/host-exec.ts";
import { Sessions } from "../sessions/sessions.ts";
import { withArtifacts, withScript } from "../staging/results.ts";
import { type Artifacts, needsStaging, Staging } from "../staging/staging.ts";
import type { Cgroup } from "./cgroups.ts";
import { searchPath, taskEnvironment } from "./environment.ts";
import type { Machine } from "./machine.ts";
import { PeakMemory } from "./peak-memory.ts";
import { Workspace } from "./workspace.ts";

const UNMEASURED = { cpuMs: null, peakMemoryBytes: null };
const ignore = (): void => undefined;

/** One attempt's program or container, with the cgroup, directories and sessions that it holds until it is gone. */
export class Task implements Running, OutputSource {
  readonly sessions: Sessions;
  readonly user: string;
  private readonly workspace: Workspace;
  private readonly outputFiles = new OutputFiles();
  private cgroup: Cgroup | undefined;
  private staging: Staging | undefined;
  private running: Spawned = NOT_RUNNING;
  private container: ContainerRun | undefined;
  private peak: PeakMemory | undefined;
  private readonly program: { mark: number | undefined; account: Account | null } = { mark: undefined, account: null };
  private readonly paused = { byReader: false, forTurn: false };
  private stopListening: Cancel | undefined;

  constructor(
    private readonly machine: Machine,
    private launch: Launch,
    private readonly capture: Capture,
    private readonly watcher: ProcessWatcher,
  ) {
    this.user = launch.order.user;
    this.workspace = new Workspace(machine);
    // A terminal keeps pace with its own client.
    if (!launch.payload.stdin?.terminal) capture.setPaused = (paused) => this.pauseFor("byReader", paused);
    this.sessions = new Sessions(launch.order.stopGraceMs, {
      takeSlot: () => machine.execs.tryTake(this.user),
      noteOutput: (source, bytes) => machine.outputTurns.noteOutput(this.user, source, bytes),
    });
    try {
      const account = machine.accounts.accountFor(launch.order.unixUser, launch.node);
      this.program.account = account;
      checkPortIsFree(launch);
      checkRawBytes(launch, machine.spawner);
      if (launch.payload.stdin) {
        const { stopGraceMs } = launch.order;
        this.sessions.openConsole(launch.payload.stdin, {
          account,
          stopGraceMs,
          output: this.output,
          signal: this.signal.bind(this),
        });
      }
      if (needsStaging(launch.payload))
        this.staging = new Staging(machine, launch, account, this.workspace.directories, watcher.expects);
      if (launch.payload.container) this.startContainer(launch.payload.container, account);
      else if (this.staging) this.stageInAndSpawn(this.staging, account).catch((error) => this.fail(error));
      else this.spawn(this.prepare(account));
    } catch (error) {
      this.fail(error);
    }
  }

  signal(signal: StopSignal): boolean {
    this.sessions.stop(signal);
    // A container's runtime cannot end while its output is paused.
    if (signal === "SIGKILL") this.capture.stopPausing();
    return this.running.signal(signal);
  }

  warn(signal: string): boolean {
    const warns = this.launch.payload.batch?.warns;
    const { tree } = this.running;
    if (warns === "script") return tree !== undefined && !tree.gone && warnListeners([tree.leader], signal).length > 0;
    const sessionsListen = this.sessions.warn(signal);
    if (warns === "steps") return sessionsListen;
    return this.running.warn?.(signal) || sessionsListen;
  }

  pauseForTurn(paused: boolean): void {
    this.pauseFor("forTurn", paused);
  }

  /** Whether a process with that mark and account is one of this attempt's. Any process can give itself any mark. */
  owns(mark: number, uid: number): boolean {
    const isExec = (): boolean => [...this.sessions.execs].some((session) => session.process?.tree?.mark === mark);
    if (mark !== this.program.mark && !isExec()) return false;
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
      this.peak.sample(tree.leader);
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
    const isOtherUser = (uid: number): boolean => this.machine.accounts.isOtherUser(uid, this.program.account);
    yield* (await this.container?.processes()) ?? this.running.members?.(isOtherUser) ?? [];
    for (const session of [...this.sessions.execs]) yield* session.process?.members(isOtherUser) ?? [];
  }

  private pauseFor(reason: keyof Task["paused"], paused: boolean): void {
    this.paused[reason] = paused;
    this.running.setPaused?.(this.paused.byReader || this.paused.forTurn);
  }

  private startContainer(spec: Container, account: Account | null): void {
    const { staging } = this;
    const launch = this.launch.payload.script === undefined ? this.launch : withScript(this.launch, INSIDE.script);
    const files = this.workspace.makeDirectory(null, (directory) => layOutFiles(directory, launch, account));
    this.outputFiles.open(this.launch, launch.payload.cwd ?? join(files, INSIDE.scratch), account);
    this.stopListening = this.machine.apiRelay.listenAt(join(files, INSIDE.socket), launch.order, account);
    const { running, gone } = this.machine.containers.start({
      launch,
      spec,
      account,
      files,
      staging,
      stdio: this.sessions.console?.stdio,
      output: this.output,
      exited: ({ exitCode, ranOutOfMemory }) => this.checkpoint({ exitCode, ...UNMEASURED }, ranOutOfMemory),
    });
    this.running = this.container = running;
    this.sessions.open({
      account,
      start: (request, stdio) => new ContainerExec(running, request, stdio),
      reader: () => containerReader(running, launch.order.attempt),
    });
    gone.then(
      ({ exitCode, ranOutOfMemory }) => this.exited({ exitCode, ...UNMEASURED }, ranOutOfMemory),
      (error) => this.fail(error),
    );
  }

  private async stageInAndSpawn(staging: Staging, account: Account | null): Promise<void> {
    const { payload, node } = this.launch;
    this.running = staging;
    if (payload.privateTmp && !this.workspace.openPrivateTmp())
      this.output("stderr", Buffer.from(`berth: node ${node} allows no private /tmp; using the node's\n`));
    if (payload.script !== undefined)
      this.launch = withScript(this.launch, this.workspace.writeFile("script", payload.script, account));
    const cwd = payload.cwd ?? this.workspace.makeDirectory(account);
    withRightsOf(account, () => checkDirectory({ cwd, node }));
    await staging.stageIn({ cwd, mappings: this.workspace.tmp?.mappings ?? [] });
    if (staging.stoppedWith !== undefined) throw new Error("it was stopped");
    this.spawn(this.prepare(account, cwd));
  }

  private prepare(
    account: Account | null,
    cwd = this.launch.payload.cwd ?? this.workspace.makeDirectory(account),
  ): SpawnPlan {
    const { order, payload, node } = this.launch;
    const batch =
      payload.batch &&
      new BatchRun(this.launch, payload.batch, account, (fill) => this.workspace.makeDirectory(account, fill));
    const argv = batch ? batch.command(commandOf(this.launch)) : commandOf(this.launch);
    const search = { path: searchPath(payload, account), cwd, account, node };
    if (payload.python) search.path = this.workspace.providePython(payload.python, search);
    const file = this.workspace.locate(this.launch, argv[0] ?? "", search);
    if (batch) search.path = batch.path(search.path);
    this.outputFiles.open(this.launch, cwd, account, batch?.files());

    const fence = this.machine.gpuFence?.joinFile(order.gpus);
    const places = {
      cwd,
      path: search.path,
      hostfile: this.workspace.writeHostfile(this.launch, account),
      ownGpusOnly: fence !== undefined,
    };
    const env = taskEnvironment(this.launch, account, places, batch?.variables);
    const bare = { file, argv, env, cwd, pipeOwner: null };
    const plan = batch ? batch.redirect(bare) : bare;
    const limits = { memoryBytes: order.memoryLimitBytes, milliCpus: order.resources[MILLI_CPUS] ?? 0 };
    if (limits.memoryBytes !== null || limits.milliCpus > 1000) this.cgroup = this.machine.cgroups?.acquire(limits);
    const confine = (each: SpawnPlan): SpawnPlan => {
      const wrapped = wrap(each, (this.cgroup?.joinFiles ?? []).concat(fence ?? []), account, payload.umask);
      return this.workspace.tmp?.around(wrapped) ?? wrapped;
    };
    const context: HostContext = {
      spawner: this.machine.spawner,
      search,
      env,
      hasPrivateTmp: this.workspace.tmp !== undefined,
      graceMs: order.stopGraceMs,
      confine,
    };
    this.sessions.open({
      account,
      start: (request, stdio) => startHostExec(context, request, stdio),
      reader: async () => hostReader(this.running, this.sessions.console?.stdio),
    });
    const stdio = this.sessions.console?.stdio;
    const needsWrapper = this.workspace.tmp || this.cgroup || fence || account || payload.umask || stdio?.isTerminal;
    const confined = needsWrapper ? confine(plan) : plan;
    return stdio?.connect(confined) ?? confined;
  }

  private readonly output = (stream: OutputStream, chunk: Buffer): void => {
    this.capture.append(stream, chunk);
    this.outputFiles.write(stream, chunk);
    this.machine.outputTurns.noteOutput(this.user, this, chunk.length);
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
    this.sessions.close({ exitCode: exit.exitCode, message: null }, () => this.allProcessesGone(exit, ranOut));
  }

  private endOf(exit: ProgramExit, ranOut: boolean): ProcessEnd {
    const limitBytes = this.launch.order.memoryLimitBytes;
    const message = ranOut
      ? limitBytes === null
        ? "it was killed because the node ran out of memory"
        : `it was killed for using more than its ${formatSize(limitBytes)} of memory; ask for more with --memory`
      : (this.sessions.console?.problem ?? describeKilled(exit.exitCode, this.running.tree?.leftovers?.killed));
    const end: ProcessEnd = { ending: ranOut ? "memory" : "exited", message, ...exit, ...this.capture.seal() };
    if (this.peak) end.peakMemoryBytes = this.peak.with(exit.peakMemoryBytes, limitBytes);
    for (const loss of this.outputFiles.close()) end.missing = [...(end.missing ?? []), loss];
    return end;
  }

  private withFiles(end: ProcessEnd, artifacts: Artifacts): ProcessEnd {
    return withArtifacts(end, artifacts, this.launch.payload.keepResult ? this.capture.stdout : null);
  }

  /** Stage-out takes time, and a program that has ended must not run again because the launcher dies meanwhile. */
  private checkpoint(exit: ProgramExit, ranOut: boolean): void {
    const artifacts = this.staging?.pendingArtifacts();
    if (artifacts) this.watcher.exited(this.withFiles(this.endOf(exit, ranOut), artifacts));
  }

  private allProcessesGone(exit: ProgramExit, ranOut: boolean): void {
    const end = this.endOf(exit, ranOut);
    const finish = (whole: ProcessEnd): void => {
      this.release(ranOut || this.ranOutOfMemory(), whole.directories);
      this.watcher.ended(whole);
    };
    if (this.staging) {
      this.checkpoint(exit, ranOut);
      this.running = this.staging;
      void this.staging.stageOut().then((artifacts) => finish(this.withFiles(end, artifacts)));
    } else finish(end);
  }

  private fail(error: unknown): void {
    const stoppedWith = this.staging?.stoppedWith;
    if (stoppedWith !== undefined) {
      this.exited({ exitCode: stoppedWith, ...UNMEASURED }, false);
      return;
    }
    const { message, exitCode } =
      error instanceof Unstartable
        ? error
        : new Unstartable(`node ${this.launch.node} could not start it: ${describeError(error)}`);
    this.sessions.close({ exitCode: exitCode ?? 1, message }, () => {
      this.release(false);
      const unmeasured = { ...UNMEASURED, ...this.capture.seal() };
      setImmediate(() => this.watcher.ended({ ending: "unstartable", message, exitCode, ...unmeasured }));
    });
  }

  private release(ranOutOfMemory: boolean, kept: string[] = []): void {
    // The capture outlives this task, until the server has the output, and must not keep all of it in memory.
    this.capture.setPaused &&= ignore;
    this.stopListening?.();
    this.machine.apiRelay.disconnect(this.launch.order.attempt);
    this.outputFiles.close();
    if (this.cgroup) this.machine.cgroups?.release(this.cgroup, ranOutOfMemory);
    this.cgroup = undefined;
    this.workspace.remove(kept);
  }
}

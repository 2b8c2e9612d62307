import { Agent } from "../../src/agent/control/agent.ts";
import type { AgentHost, ServerLink } from "../../src/agent/control/host.ts";
import type { FromLauncher, JournalRecord, ToLauncher } from "../../src/agent/ipc/messages.ts";
import type { Journal, Processes } from "../../src/agent/launcher/control/host.ts";
import { Launcher } from "../../src/agent/launcher/control/launcher.ts";
import { TimeShares } from "../../src/agent/launcher/control/time-shares.ts";
import { Captures } from "../../src/agent/launcher/output/captures.ts";
import { type JoinProof, seedsOf } from "../../src/model/base/credentials.ts";
import type { Cancel, Link, Peer } from "../../src/model/base/host.ts";
import type { NodeInfo } from "../../src/model/node/node.ts";
import type { AgentMessage, ServerMessage } from "../../src/model/wire/protocol.ts";
import { Machine, Program } from "../engine/machine.ts";
import { dial, type Socket } from "../engine/network.ts";
import type { NodePlan } from "../engine/plan.ts";
import { Contact } from "../servers/connection-monitor.ts";
import { agentsWith } from "../servers/server.ts";
import type { World } from "../world/world.ts";
import { VirtualDisk } from "./disk.ts";
import { fileOf, OUTPUT_DIRECTORY, OUTPUT_LIMIT_BYTES, SCRATCH, upload } from "./results.ts";
import { Task } from "./task.ts";

/** How long its administrator takes to start an agent again that the cluster has turned away for good. */
const REJOIN_MS = 1000;

function currentJoinSeed({ tables }: World): string | undefined {
  return seedsOf([...tables.credentials.values()]).join;
}

/** A machine that runs the production `Agent` and `Launcher`, over virtual processes and a virtual journal. */
export class Node {
  readonly name: string;
  readonly info: NodeInfo;
  readonly machine: Machine;
  readonly lies: number;
  /** What really runs here. */
  readonly tasks = new Set<Task>();
  readonly disk: VirtualDisk;
  /** Files that their tasks have made unreadable. */
  readonly unreadable = new Set<string>();
  /** Its journal has been cut short or refused a record, so it may not know all that it has. */
  mayHaveForgotten = false;
  kernel: Program;
  agent: Program | undefined;
  launcher: { program: Program; logic: Launcher } | undefined;
  socket: Socket<AgentMessage, ServerMessage> | undefined;
  contact: Contact | undefined;
  /** Its own credential, and which of the cluster's join tokens it has been given. */
  secret: string;
  joinSeed: string | undefined;
  /** Set while it has a token for its name alone, in place of the cluster's. */
  subject: string | undefined;
  private records: JournalRecord[] = [];
  private launchers = 0;

  constructor(
    readonly world: World,
    plan: NodePlan,
  ) {
    this.name = plan.name;
    this.secret = plan.name;
    this.joinSeed = currentJoinSeed(world);
    this.info = plan.info;
    this.lies = plan.lies ?? 0;
    this.machine = new Machine(world, plan.name);
    this.disk = new VirtualDisk(world);
    this.kernel = new Program(this.machine);
    this.startAgent();
  }

  crashAgent(downMs: number): void {
    if (!this.agent?.alive) return;
    if (this.tasks.size > 0) this.world.count("a task outlives its agent");
    this.agent.kill();
    this.kernel.after(downMs, () => this.startAgent());
  }

  /** Its tasks die at once, and the end of its journal may never have reached the disk. */
  crash(downMs: number): void {
    const { world, kernel } = this;
    if (!kernel.alive) return;
    this.powerOff();
    if (this.records.splice(world.random.int(0, 2 * this.records.length)).length > 0) {
      this.mayHaveForgotten = true;
      world.count("a crash cuts a journal short");
    }
    world.agenda.after(downMs, null, () => {
      if (!world.nodes.has(this.name)) return;
      this.kernel = new Program(this.machine);
      this.startAgent();
    });
  }

  loseSecret(downMs: number): void {
    if (!this.kernel.alive) return;
    this.crash(downMs);
    this.secret += "+";
  }

  powerOff(): void {
    for (const program of [this.kernel, this.agent, this.launcher?.program]) program?.kill(true);
    this.tasks.clear();
  }

  listenerOn(port: number): Task | undefined {
    for (const task of this.tasks) if (task.order.port === port && task.exitCode === null) return task;
    return undefined;
  }

  private startAgent(): void {
    const { world, name, info } = this;
    const program = new Program(this.machine);
    const names = world.servers.map((server) => server.name);
    const servers = [...names.splice(world.random.int(0, names.length - 1)), ...names];
    const host: AgentHost = {
      clock: program,
      log: program,
      dialServer: (url, peer) => this.dialServer(program, url, peer),
      dialLauncher: (peer) => this.dialLauncher(program, peer),
      upload: (_url, _attempt, source, watcher) => upload(this, program, source, watcher),
      stream(): void {},
      probe: ({ port }, _probe, timeoutMs, done) => this.probe(program, port, timeoutMs, done),
      tunnel(): void {},
      fail: (message, dismissed) => {
        const needsOwnToken = message.includes("berth node token");
        if (!dismissed && !needsOwnToken && !/join token|another agent is connected/.test(message))
          world.fail("P3", `the agent of ${name} gave up: ${message}`);
        if (needsOwnToken) this.fetchOwnToken();
        if (dismissed && world.cloud.instances.has(name)) return program.kill();
        this.renewCredentials(dismissed);
        this.crashAgent(REJOIN_MS);
      },
    };
    this.agent = program;
    program.after(0, () => new Agent({ name, secret: this.secret, servers, info }, host).start());
  }

  /** As its administrator would, who may do only a part of it at the first try. */
  private renewCredentials(removed: boolean): void {
    const { world } = this;
    const isThorough = (): boolean => world.agenda.nowMs >= world.faultsEndAtMs || world.random.chance(0.6);
    if (removed && isThorough()) this.secret += "+";
    if (isThorough()) this.joinSeed = currentJoinSeed(world);
  }

  private fetchOwnToken(): void {
    const { program, loop } = this.world.leader ?? {};
    program?.after(0, async () => {
      const answer = await loop?.read((reader) => reader.joinSubject(this.name));
      if (answer?.ok) this.subject = answer.value;
    });
  }

  private probe(agent: Program, port: number, timeoutMs: number, done: (failure: string | null) => void): Cancel {
    const health = this.listenerOn(port)?.health;
    if (health === "hung") return agent.after(timeoutMs, () => done("no answer"));
    return agent.after(1, () => done(health === "well" ? null : "connection refused"));
  }

  private dialServer(program: Program, url: string, peer: Peer<ServerMessage>): ServerLink {
    const contact = new Contact(this.world.agenda);
    const { subject, joinSeed: seed } = this;
    const proof: JoinProof = subject === undefined ? { token: "cluster", seed } : { token: "node", subject };
    for (const check of this.world.checks) check.dialled?.(this, proof);
    const socket = this.world.server(url).dial(agentsWith(proof), program, {
      receive: (message) => {
        contact.received(message);
        for (const check of this.world.checks) check.told?.(this, message);
        peer.receive(message);
      },
      closed: () => peer.closed(),
    });
    this.socket = socket;
    this.contact = contact;
    return { ...contact.tap(socket), localAddress: () => this.name };
  }

  private dialLauncher(agent: Program, peer: Peer<FromLauncher>): Link<ToLauncher> {
    if (!this.launcher?.program.alive) {
      const program = new Program(this.machine);
      const [journal, processes] = [this.journal(), this.processes(program)];
      const host = {
        clock: program,
        log: program,
        journal,
        processes,
        time: new TimeShares(program),
        taskDescriptors: Infinity,
        exit: () => program.kill(),
      };
      this.launcher = { program, logic: new Launcher(`${this.name}.${++this.launchers}`, host) };
    }
    const { program, logic } = this.launcher;
    return dial<ToLauncher, FromLauncher>(agent, peer, program, (link) => logic.accept(link));
  }

  private journal(): Journal {
    const hasRoom = (): boolean => {
      const isFull = this.disk.isFull || this.world.random.chance(this.world.hazards.journalFull);
      this.mayHaveForgotten ||= isFull;
      return !isFull;
    };
    return {
      read: () => [...this.records],
      append: (record) => hasRoom() && this.records.push(record) > 0,
      rewrite: (records) => {
        if (!hasRoom()) return false;
        this.records = records;
        return true;
      },
    };
  }

  private processes(launcher: Program): Processes {
    const { world, tasks, disk } = this;
    const captures = new Captures({ disk, clock: launcher }, OUTPUT_DIRECTORY, OUTPUT_LIMIT_BYTES);
    return {
      enforcesMemory: true,
      killLeftovers(gone): void {
        if (tasks.size > 0) world.count("a new launcher kills what the last one left");
        for (const task of tasks) task.signal("SIGKILL");
        const look = (): unknown => launcher.after(5, tasks.size === 0 ? gone : look);
        look();
      },
      start: (launch, { ended }) => {
        const capture = captures.open(launch.order.attempt);
        const task = new Task(this, launch, { launcher, capture }, (end) =>
          world.agenda.after(0, launcher, () => ended(end)),
        );
        tasks.add(task);
        world.note(this.name, () => `attempt ${launch.order.attempt} starts`);
        for (const check of world.checks) check.started?.(task);
        return task;
      },
      awaited: (attempt) => captures.find(attempt)?.pace.renew(),
      killSession(): void {},
      inContact: () => captures.contact.heard(),
      salvage: (attempt) => captures.salvage(attempt),
      discard(attempt): void {
        for (const check of world.checks) check.discarded?.(attempt);
        captures.discard(attempt);
        disk.remove(fileOf(attempt));
      },
      retain(exits): void {
        captures.retain(exits);
        const wanted = exits.map(({ attempt }) => fileOf(attempt));
        for (const name of disk.list(SCRATCH))
          if (!wanted.includes(`${SCRATCH}/${name}`)) disk.remove(`${SCRATCH}/${name}`);
      },
    };
  }
}

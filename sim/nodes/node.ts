import { Agent } from "../../src/agent/control/agent.ts";
import type { AgentHost, ServerLink } from "../../src/agent/control/host.ts";
import type { FromLauncher, JournalRecord, ToLauncher } from "../../src/agent/ipc/messages.ts";
import type { Journal } from "../../src/agent/launcher/control/host.ts";
import { Launcher } from "../../src/agent/launcher/control/launcher.ts";
import { TimeShares } from "../../src/agent/launcher/control/time-shares.ts";
import { type JoinProof, seedsOf } from "../../src/model/base/credentials.ts";
import type { Cancel, Link, Peer } from "../../src/model/base/host.ts";
import type { NodeInfo } from "../../src/model/node/node.ts";
import type { AgentMessage, ServerMessage } from "../../src/model/wire/protocol.ts";
import { Machine, Process } from "../engine/machine.ts";
import { dial } from "../engine/network.ts";
import type { NodePlan } from "../engine/plan.ts";
import type { Simulation } from "../engine/simulation.ts";
import { ServerConnection } from "../servers/connection.ts";
import { agentsWith } from "../servers/endpoints.ts";
import type { ControlPlane } from "../servers/server.ts";
import type { Tables } from "../store/tables.ts";
import { VirtualDisk } from "./disk.ts";
import { processesOn } from "./processes.ts";
import { upload } from "./results.ts";
import type { Task, TaskHost, TaskObserver } from "./task.ts";

/** How long its administrator takes to start an agent again that the cluster has turned away for good. */
const REJOIN_MS = 1000;

export interface NodeObserver extends TaskObserver {
  /** An agent opens a connection, with its node's present secret and this token. */
  agentConnecting?(node: Node, proof: JoinProof): void;
  agentReceived?(node: Node, message: ServerMessage): void;
}

interface NodeWorld extends Simulation<NodeObserver>, ControlPlane {
  readonly tables: Tables;
  readonly nodes: ReadonlyMap<string, Node>;
}

function currentJoinSeed({ tables }: NodeWorld): string | undefined {
  return seedsOf([...tables.credentials.values()]).join;
}

/** A machine that runs the production `Agent` and `Launcher`, over virtual processes and a virtual journal. */
export class Node implements TaskHost {
  readonly name: string;
  readonly info: NodeInfo;
  readonly machine: Machine;
  readonly lies: number;
  /** What really runs here. */
  readonly tasks = new Set<Task>();
  readonly disk: VirtualDisk;
  /** Its journal has been cut short or refused a record, so it may not know all that it has. */
  mayHaveForgotten = false;
  kernel: Process;
  agent: Process | undefined;
  launcher: { process: Process; logic: Launcher } | undefined;
  connection: ServerConnection<AgentMessage, ServerMessage> | undefined;
  /** Its own credential, and which of the cluster's join tokens it has been given. */
  secret: string;
  joinSeed: string | undefined;
  /** Set while it has a token for its name alone, in place of the cluster's. */
  subject: string | undefined;
  private records: JournalRecord[] = [];
  private launchers = 0;

  constructor(
    readonly world: NodeWorld,
    plan: NodePlan,
  ) {
    this.name = plan.name;
    this.secret = plan.name;
    this.joinSeed = currentJoinSeed(world);
    this.info = plan.info;
    this.lies = plan.lies ?? 0;
    this.machine = new Machine(world, plan.name);
    this.disk = new VirtualDisk(world);
    this.kernel = new Process(this.machine);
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
    world.clock.after(downMs, null, () => {
      if (!world.nodes.has(this.name)) return;
      this.kernel = new Process(this.machine);
      this.startAgent();
    });
  }

  loseSecret(downMs: number): void {
    if (!this.kernel.alive) return;
    this.crash(downMs);
    this.secret += "+";
  }

  powerOff(): void {
    for (const process of [this.kernel, this.agent, this.launcher?.process]) process?.kill(true);
    this.tasks.clear();
  }

  listenerOn(port: number): Task | undefined {
    for (const task of this.tasks) if (task.order.port === port && task.exitCode === null) return task;
    return undefined;
  }

  /** Whether its launcher is in touch with the present leader, and has carried out what was committed by `sinceMs`. */
  isReachable(sinceMs: number): boolean {
    const { world, connection, agent, launcher, machine } = this;
    if (!connection || !agent?.alive || !launcher?.process.alive) return false;
    if (connection.acceptedAtMs < world.database.leasedAtMs) return false;
    const pausedUntilMs = Math.max(agent.resumesAtMs, launcher.process.resumesAtMs);
    return connection.hasCaughtUpWith(
      Math.max(sinceMs, world.disturbedUntilMs, pausedUntilMs, machine.isolatedUntilMs),
    );
  }

  private startAgent(): void {
    const { world, name, info } = this;
    const process = new Process(this.machine);
    const names = world.servers.map((server) => server.name);
    const servers = [...names.splice(world.random.int(0, names.length - 1)), ...names];
    const host: AgentHost = {
      clock: process,
      log: process,
      dialServer: (url, peer) => this.dialServer(process, url, peer),
      dialLauncher: (peer) => this.dialLauncher(process, peer),
      upload: (_url, _attempt, source, watcher) => upload(this.disk, world.blobStore, process, source, watcher),
      stream(): void {},
      probe: ({ port }, _probe, timeoutMs, done) => this.probe(process, port, timeoutMs, done),
      tunnel(): void {},
      fail: (message, dismissed) => {
        const needsOwnToken = message.includes("berth node token");
        if (!dismissed && !needsOwnToken && !/join token|another agent is connected/.test(message))
          world.fail("P3", `the agent of ${name} gave up: ${message}`);
        if (needsOwnToken) this.fetchOwnToken();
        if (dismissed && world.cloud.instances.has(name)) return process.kill();
        this.renewCredentials(dismissed);
        this.crashAgent(REJOIN_MS);
      },
    };
    this.agent = process;
    process.after(0, () => new Agent({ name, secret: this.secret, servers, info }, host).start());
  }

  /** As its administrator would, who may do only a part of it at the first try. */
  private renewCredentials(removed: boolean): void {
    const { world } = this;
    const isThorough = (): boolean => !world.faultsAreOn || world.random.chance(0.6);
    if (removed && isThorough()) this.secret += "+";
    if (isThorough()) this.joinSeed = currentJoinSeed(world);
  }

  private fetchOwnToken(): void {
    const { process, loop } = this.world.leader ?? {};
    process?.after(0, async () => {
      const answer = await loop?.read((reader) => reader.joinSubject(this.name));
      if (answer?.ok) this.subject = answer.value;
    });
  }

  private probe(agent: Process, port: number, timeoutMs: number, done: (failure: string | null) => void): Cancel {
    const health = this.listenerOn(port)?.health;
    if (health === "hung") return agent.after(timeoutMs, () => done("no answer"));
    return agent.after(1, () => done(health === "well" ? null : "connection refused"));
  }

  private dialServer(process: Process, url: string, peer: Peer<ServerMessage>): ServerLink {
    const { world, subject, joinSeed: seed } = this;
    const proof: JoinProof = subject === undefined ? { token: "cluster", seed } : { token: "node", subject };
    for (const observer of world.observers) observer.agentConnecting?.(this, proof);
    this.connection = new ServerConnection(process, world.server(url), agentsWith(proof), {
      receive: (message) => {
        for (const observer of world.observers) observer.agentReceived?.(this, message);
        peer.receive(message);
      },
      closed: () => peer.closed(),
    });
    return Object.assign(this.connection, { localAddress: () => this.name });
  }

  private dialLauncher(agent: Process, peer: Peer<FromLauncher>): Link<ToLauncher> {
    if (!this.launcher?.process.alive) {
      const process = new Process(this.machine);
      const [journal, processes] = [this.journal(), processesOn(this, process)];
      const host = {
        clock: process,
        log: process,
        journal,
        processes,
        time: new TimeShares(process),
        taskDescriptors: Infinity,
        exit: () => process.kill(),
      };
      this.launcher = { process, logic: new Launcher(`${this.name}.${++this.launchers}`, host) };
    }
    const { process, logic } = this.launcher;
    return dial<ToLauncher, FromLauncher>(agent, peer, process, (link) => logic.accept(link));
  }

  private journal(): Journal {
    const hasSpace = (): boolean => {
      const isFull = this.disk.isFull || this.world.random.chance(this.world.faultRates.journalFull);
      this.mayHaveForgotten ||= isFull;
      return !isFull;
    };
    return {
      read: () => [...this.records],
      append: (record) => hasSpace() && this.records.push(record) > 0,
      rewrite: (records) => {
        if (!hasSpace()) return false;
        this.records = records;
        return true;
      },
    };
  }
}

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { tunnelSocket } from "../../platform/network/dial.ts";
import type { Route } from "../login/arguments.ts";
import { HostFailure } from "../protocol/failure.ts";
import type { Installation } from "../protocol/installation.ts";
import { type Identity, layoutOf, shortId, sudoMarker } from "../protocol/layout.ts";
import type { Question, TunnelRecord, TunnelRecords } from "./records.ts";

const ANSWER_TIMEOUT_MS = 90_000;
const POLL_MS = 25;

/** What `berth apply` does about tunnels. They must outlive it, so it leaves them to the tunnel daemon. */
export class Tunnels {
  constructor(
    private readonly records: TunnelRecords,
    private readonly ensureDaemon: () => Promise<void>,
  ) {}

  /** If the tunnel cannot be made, or the result is called, the host keeps the one that it had, or none. */
  async open(installation: Installation, route: Route, base: string): Promise<() => void> {
    const { fleet, node, servers } = installation;
    const { agent, name, tunnel } = layoutOf(base, installation);
    const id = shortId(installation);
    const before = this.records.read(id, "tunnel");
    const undo = (): void => (before ? void this.request(id, before) : this.records.remove(id));
    const forwards = servers.map((server) => ({ socket: tunnelSocket(tunnel, new URL(server)), server }));
    // The record is the same for either account's agent, so a switch between them leaves the tunnel as it is.
    const question = this.request(id, { fleet, node, route, agent, sudoMarker: sudoMarker(name), forwards });
    try {
      await this.untilUp(id, question);
      return undo;
    } catch (error) {
      undo();
      throw error;
    }
  }

  close(identity: Identity): void {
    this.records.remove(shortId(identity));
  }

  /** Gives up on the hosts that left a cluster's fleet while they could not be reached. */
  retain(servers: string[], fleet: string, nodes: Set<string>): void {
    for (const id of this.records.ids()) {
      const record = this.records.read(id, "tunnel");
      const isOurs = record?.fleet === fleet && record.forwards.some(({ server }) => servers.includes(server));
      if (isOurs && !nodes.has(record.node)) this.records.remove(id);
    }
  }

  /** The daemon opens no tunnel that it has not been asked about, so a record is never written without a question. */
  private request(id: string, record: TunnelRecord): Question {
    const question = { id: randomUUID(), authSocket: process.env.SSH_AUTH_SOCK };
    this.records.write(id, "tunnel", record);
    this.records.write(id, "question", question);
    return question;
  }

  private async untilUp(id: string, question: Question): Promise<void> {
    await this.ensureDaemon();
    for (const deadlineMs = performance.now() + ANSWER_TIMEOUT_MS; performance.now() < deadlineMs; ) {
      const answer = this.records.read(id, "answer");
      if (answer?.id !== question.id) await sleep(POLL_MS);
      else if (answer.failure) throw new HostFailure(answer.failure.kind, answer.failure.message);
      else return;
    }
    throw new HostFailure("server-unreachable", "cannot reach the server: its tunnel did not come up");
  }
}

import type { JoinProof } from "../../src/model/base/credentials.ts";
import type { Link, Peer } from "../../src/model/base/host.ts";
import { type Result, refuse } from "../../src/model/base/refusal.ts";
import type { BridgeMessage, ToBridge } from "../../src/model/wire/kube-protocol.ts";
import type { AgentMessage, ServerMessage } from "../../src/model/wire/protocol.ts";
import type { Reply } from "../../src/model/wire/requests.ts";
import type { Envelope, Leader } from "../../src/server/loop/leader.ts";
import type { Simulation } from "../engine/simulation.ts";

export interface EndpointObserver {
  /** A request reached a leader. */
  requested?(envelope: Envelope): void;
}

/** One of the things that a server listens for. This stands in for HTTP and WebSockets, and decides nothing. */
export interface Endpoint<Up, Down> {
  relayed: "a standby relays an agent" | "a standby relays a request";
  serve(world: Simulation<EndpointObserver>, leader: Leader, link: Link<Down>): Peer<Up>;
  refusal(code: "unavailable" | "storage_full", message: string): Down;
}

function counting<Message extends { type: string }>(world: Simulation, session: Peer<Message>): Peer<Message> {
  return {
    receive(message): void {
      if (message.type === "ping") world.heartbeats++;
      else world.inputs++;
      session.receive(message);
    },
    closed: () => session.closed(),
  };
}

/** For an agent that shows that join token. */
export function agentsWith(proof: JoinProof | null): Endpoint<AgentMessage, ServerMessage> {
  return {
    relayed: "a standby relays an agent",
    refusal: (_code, message) => ({ type: "refused", message, final: false }),
    serve: (world, leader, link) => counting(world, leader.connect(link, proof)),
  };
}

export const BRIDGES: Endpoint<BridgeMessage, ToBridge> = {
  ...agentsWith(null),
  serve: (world, leader, link) => counting(world, leader.connectBridge(link)),
};

export const API: Endpoint<Envelope, Result<Reply>> = {
  relayed: "a standby relays a request",
  refusal: refuse,
  serve: (world, leader, link) => ({
    receive(envelope): void {
      world.inputs++;
      for (const observer of world.observers) observer.requested?.(envelope);
      void leader.request(envelope).then((result) => link.send(result));
    },
    closed(): void {},
  }),
};

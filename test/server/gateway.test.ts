import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import type { Link } from "../../src/model/base/host.ts";
import type { ServerMessage } from "../../src/model/wire/protocol.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { AgentGateway } from "../../src/server/agents/gateway.ts";
import { receivedBlobsOf, THE_BRIDGE } from "../../src/server/agents/received-blobs.ts";
import { upgradeExchange } from "../../src/server/http/relay.ts";
import type { Leader } from "../../src/server/loop/leader.ts";
import type { ServerContext } from "../../src/server/routes/context.ts";
import { until } from "../support/until.ts";
import { inline, ScriptedAgent } from "./support.ts";

/** A real socket through the gateway, with the leader's end of it in the test's hands. */
async function connection() {
  const log = { warn: vi.fn() };
  const peer = { receive: vi.fn(), closed: vi.fn() };
  const connect = vi.fn((_link: Link<ServerMessage>) => peer);
  const commits: (() => void)[] = [];
  const read = () => new Promise((resolve) => commits.push(() => resolve({ ok: true })));
  const gateway = new AgentGateway({ identity: { joinTokenHash: sha256("join") }, log } as unknown as ServerContext);
  const server = createServer().on("upgrade", (...upgrade) =>
    gateway.accept(
      { connect, read, nowMs: () => 0, lookups: { tokenSeeds: () => ({}) } } as unknown as Leader,
      ...upgrade,
    ),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const agent = new ScriptedAgent(`http://127.0.0.1:${(server.address() as AddressInfo).port}`, "join", "n1");
  await once(agent.socket, "open");
  return { agent, peer, log, commits, link: connect.mock.calls[0]![0] };
}

test("an agent that does not read is dropped", async () => {
  const { agent, peer, log, link } = await connection();
  agent.socket.pause();
  const message = "x".repeat(2 ** 20);
  for (let sent = 0; sent < 100; sent++) link.send({ type: "refused", message, final: false });
  expect(log.warn).toHaveBeenCalledExactlyOnceWith(expect.anything(), "dropped an agent that is not reading");
  await until(() => peer.closed.mock.calls.length === 1);
});

test("an agent that outruns the commits is read at their pace, and loses nothing", async () => {
  const { agent, peer, commits } = await connection();
  const [total, windowOfMessages] = [400, 2 ** 20 / 16_000];
  for (let attempt = 1; attempt <= total; attempt++) agent.exit(attempt, { stdout: inline("x".repeat(12_000)) });
  for (let committed = 0; committed < total; commits.shift()?.()) {
    await until(() => commits.length > 0 || peer.receive.mock.calls.length === total);
    expect(peer.receive.mock.calls.length - committed).toBeLessThan(1.5 * windowOfMessages);
    committed = peer.receive.mock.calls.length;
  }
  expect(peer.receive.mock.calls.at(-1)?.[0].exited[0].attempt).toBe(total);
});

test("the bridge may report only output that it has sent", async () => {
  const peer = { receive: vi.fn(), closed: vi.fn() };
  const knowsNobody = { tokenSeeds: () => ({}), userByToken: () => undefined };
  const leader = { connectBridge: () => peer, nowMs: () => 0, lookups: knowsNobody } as unknown as Leader;
  const context = {
    identity: { bridgeTokenHash: sha256("bridge"), privateKey: "key" },
    authorizations: { issue: vi.fn() },
  };
  const gateway = new AgentGateway(context as unknown as ServerContext);
  const server = createServer().on("upgrade", (request, _socket, head) =>
    gateway.acceptBridge(leader, upgradeExchange(request, head)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`, {
    headers: { authorization: "Bearer bridge" },
  });
  onTestFinished(() => {
    socket.terminate();
    server.close();
  });
  await once(socket, "open");
  const [own, other] = ["own", "other"].map((text) => ({ blob: sha256(text), bytes: 100_000 }));
  receivedBlobsOf(leader).note(THE_BRIDGE, own!);
  receivedBlobsOf(leader).note("n1", other!);
  const uploads = [own, other].map((stored) => ({ attempt: 1, part: "stdout", outcome: "stored", stored }));
  const nothingElse = { exited: [], nodes: [], removedNodes: [], pods: [], removedPods: [], unbound: [], spared: [] };
  socket.send(JSON.stringify({ type: "update", uploads, ...nothingElse }));
  await until(() => peer.receive.mock.calls.length === 1);
  expect(peer.receive.mock.calls[0]![0].uploads).toMatchObject([
    { outcome: "stored", stored: own },
    { outcome: "lost", stored: undefined },
  ]);
});

test("a malformed message ends the connection, and neither it nor what follows reaches the leader", async () => {
  const { agent, peer } = await connection();
  agent.send({ type: "ping", sentAt: 1 });
  agent.exit(1, { startedAtMs: 1e300 });
  agent.send({ type: "ping", sentAt: 2 });
  await agent.closed;
  expect(peer.receive.mock.calls).toEqual([[{ type: "ping", sentAt: 1 }]]);
  const message = expect.stringContaining("exited[0].startedAtMs");
  expect(agent.received).toEqual([{ type: "refused", final: false, message }]);
});

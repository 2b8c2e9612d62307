import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { type Order, PROTOCOL_VERSION, type ServerMessage } from "../../src/model/wire/protocol.ts";
import { type ClusterPlan, TestCluster } from "../support/cluster.ts";
import { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/until.ts";

/** One cluster for the enclosing suite. */
export function useCluster(plan: ClusterPlan = {}): TestCluster {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = new TestCluster();
    await cluster.start(plan);
  });
  afterAll(() => cluster?.destroy());
  return new Proxy({} as TestCluster, {
    get: (_, name) => {
      const value = Reflect.get(cluster, name);
      return typeof value === "function" ? value.bind(cluster) : value;
    },
  });
}

export function ownSandbox(): Sandbox {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  return sandbox;
}

export function ownCluster(plan: ClusterPlan = {}): Promise<TestCluster> {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.destroy());
  return cluster.start(plan);
}

/** Plain requests, without the SDK's retries. `call("POST /v1/jobs", spec)`; a string body is sent as it is. */
export function caller(url: string, token?: string) {
  return async (line: string, body?: unknown, headers: Record<string, string> = {}) => {
    const [method, path] = line.split(" ");
    const response = await fetch(url + path, {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const json = response.headers.get("content-type")?.startsWith("application/json") ? JSON.parse(text) : undefined;
    return { status: response.status, text, body: json, message: json?.error?.message as string };
  };
}

/** Speaks the agents' protocol and runs nothing, so that a test decides what the server hears, and when. */
export class ScriptedAgent {
  readonly received: ServerMessage[] = [];
  readonly socket: WebSocket;
  readonly closed: Promise<unknown>;
  readonly headers: Record<string, string>;

  constructor(
    readonly url: string,
    readonly token: string,
    readonly name: string,
  ) {
    this.headers = { "berth-node": name, "berth-node-secret": `secret-of-${name}` };
    this.socket = new WebSocket(`${url}/v1/agent`, { headers: { authorization: `Bearer ${token}` } });
    this.socket.on("message", (data) => this.received.push(JSON.parse(data.toString()))).on("error", () => {});
    this.closed = new Promise((resolve) => this.socket.once("close", resolve));
    onTestFinished(() => this.socket.terminate());
  }

  /** Its node has the label `node=NAME`. */
  async hello(changes: object = {}): Promise<ServerMessage> {
    if (this.socket.readyState === WebSocket.CONNECTING) await once(this.socket, "open");
    const { name } = this;
    const capacity = { milliCpus: 2000 };
    const info = { capacity, gpus: [], labels: { node: name }, address: "::1", enforcesMemory: false, version: "0" };
    const identity = { protocol: PROTOCOL_VERSION, name, secret: `secret-of-${name}`, launcher: "only" };
    this.send({ type: "hello", ...identity, info, started: [], exited: [], ...changes });
    return until(() => this.received.find(({ type }) => type === "accepted" || type === "refused"));
  }

  send(message: object): void {
    this.socket.send(JSON.stringify(message));
  }

  order<Type extends Order["type"]>(type: Type, matches: (order: Order & { type: Type }) => boolean = () => true) {
    const orders = () => this.received.flatMap((message) => (message.type === "orders" ? message.orders : []));
    return until(() => orders().findLast((order) => order.type === type && matches(order as never))) as Promise<
      Order & { type: Type }
    >;
  }

  exit(attempt: number, fields: object = {}): void {
    const nothing = { message: null, cpuMs: null, peakMemoryBytes: null, stdout: null, stderr: null };
    const report = { attempt, ending: "exited", exitCode: 0, startedAtMs: Date.now(), ...nothing, ...fields };
    this.send({ type: "report", started: [], exited: [report] });
  }

  /** Ends an attempt with one part to be uploaded, and says that it is that blob. */
  exitWith(attempt: number, part: object, stored: { blob: string; bytes: number }): void {
    this.exit(attempt, { missing: [{ ...part, state: "uploading", bytes: stored.bytes }] });
    this.send({ type: "report", started: [], exited: [], uploads: [{ attempt, ...part, outcome: "stored", stored }] });
  }

  upload(line: string, body: string, headers = this.headers) {
    return caller(this.url, this.token)(line, body, headers);
  }
}

export async function scriptedAgent(cluster: TestCluster, name: string, url = cluster.server.url) {
  const creator = cluster.servers.find((server) => server.hasTokens())!;
  const agent = new ScriptedAgent(url, creator.token("join"), name);
  const answer = await agent.hello();
  if (answer.type !== "accepted") throw new Error(`${name} was refused: ${JSON.stringify(answer)}`);
  return agent;
}

export function inline(text: string) {
  return { bytes: Buffer.byteLength(text), inline: Buffer.from(text).toString("base64") };
}

export function decoded(frames: { type: string; data?: string; stream?: string }[], stream = "stdout"): string {
  const pieces = frames.filter((frame) => frame.stream === stream).map(({ data }) => Buffer.from(data!, "base64"));
  return Buffer.concat(pieces).toString();
}

/** Gathers an iterable in the background. */
export function gather<T>(items: AsyncIterable<T>): { seen: T[]; done: Promise<T[]> } {
  const seen: T[] = [];
  const done = (async () => {
    for await (const item of items) seen.push(item);
    return seen;
  })();
  done.catch(() => {});
  return { seen, done };
}

/** A server with flags of the test's choosing, on any free port. Returns once it has a role. */
export async function startServer(sandbox: Sandbox, dir: string, flags: string[] = []) {
  const running = sandbox.launch(["server", "--data-dir", sandbox.path(dir), "--listen", "127.0.0.1:0", ...flags]);
  const read = (name: string) => readFileSync(sandbox.path(dir, name), "utf8").trim();
  const { url } = await until(() => running.child.exitCode !== null || JSON.parse(read("server.json")));
  if (!url) throw new Error(`the server ended as it started:\n${running.seen.stderr}`);
  await until(async () => (await health(url)) === 200);
  return { ...running, url: url as string, token: (kind = "admin") => read(`${kind}.token`) };
}

/** It sends no secret, and so need not know the certificate. */
async function health(url: string): Promise<number | undefined> {
  const request = (url.startsWith("https") ? https : http).get(`${url}/healthz`, { rejectUnauthorized: false });
  const [response] = await once(request, "response");
  return response.resume().statusCode;
}

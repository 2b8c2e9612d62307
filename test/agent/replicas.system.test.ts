import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { EXIT_DISMISSED } from "../../src/model/wire/protocol.ts";
import { isAlive } from "../support/pids.ts";
import { freePort } from "../support/ports.ts";
import { until } from "../support/until.ts";
import type { TaskOptions } from "./scripted-server.ts";
import { TestNode, unstartable } from "./test-node.ts";

/** Answers a path with 200 while a file of that name exists, writes down the last request, and never answers /hang. */
const WEB = `require("http").createServer(async (request, response) => {
  const fs = require("fs"), body = await require("stream/consumers").text(request);
  fs.writeFileSync("request", [request.method, request.headers["x-key"], body].join(" "));
  if (request.url !== "/hang") response.writeHead(fs.existsSync("." + request.url) ? 200 : 503).end();
}).listen(process.env.BERTH_PORT, "127.0.0.1")`;

/** Sends everything back, once the other side has finished. */
const ECHO = `require("net").createServer({ allowHalfOpen: true }, (socket) => {
  const chunks = [];
  socket.on("error", () => {}).on("data", (chunk) => chunks.push(chunk)).on("end", () => socket.end(Buffer.concat(chunks)));
}).listen(process.env.BERTH_PORT, "127.0.0.1")`;

describe("replicas", () => {
  const node = new TestNode({
    flags: ["--cpus", "8", "--gpus", "0", "--fleet", "lab"],
    env: { BERTH_AGENT_BLOCKS: "auto" },
  });
  const { server } = node;
  const verdict = (attempt: number, ready: boolean) =>
    until(() => server.health.get(attempt)?.ready === ready && server.health.get(attempt));
  const start = async (program: string, options: TaskOptions = {}) =>
    server.start([process.execPath, "-e", program], { port: await freePort(), cwd: node.root, ...options });
  beforeAll(() => node.start());
  afterAll(() => node.destroy());

  it("run on a node that names its blocks and fleet", () => {
    expect(server.hellos[0]!.info).toMatchObject({ blocks: 8, fleet: "lab" });
  });

  it("are probed as asked, also by the next agent, and the verdict is in each hello", async () => {
    const probe = {
      url: "/up",
      method: "post" as const,
      headers: [{ name: "X-Key", value: "k" }],
      body: "é",
      intervalMs: 100,
    };
    const attempt = await start(WEB, { probes: [probe] });
    await until(() => server.health.get(attempt)?.message === "POST /up: HTTP 503");
    await until(() => readFileSync(node.path("request"), "utf8") === "POST k é");
    writeFileSync(node.path("up"), "");
    await verdict(attempt, true);
    expect((await server.helloAfter(() => server.hangUp())).health).toEqual([{ attempt, ready: true, message: null }]);

    await node.stopAgent("SIGKILL");
    rmSync(node.path("up"));
    await node.start();
    await verdict(attempt, false);
    server.order({ type: "stop", attempt, graceMs: 0 });
    await server.exit(attempt);
    expect((await server.helloAfter(() => server.hangUp())).health).toEqual([]);
  });

  it("fail a probe that gets no answer", async () => {
    const attempt = await start(WEB, { probes: [{ url: "/hang", timeoutMs: 100 }] });
    await until(() => server.health.get(attempt)?.message?.includes("no answer"));
    expect(server.health.get(attempt)).toEqual({ attempt, ready: false, message: "GET /hang: no answer within 100ms" });
  });

  it("get their traffic through tunnels, which keep one direction open after the other", async () => {
    const attempt = await start(ECHO);
    await verdict(attempt, true);
    const { socket, error } = await server.tunnel(attempt);
    const sent = randomBytes(4_000_000);
    expect(error).toBeUndefined();
    expect((await buffer(socket.end(sent))).equals(sent)).toBe(true);
  });

  it("hold their port, and a tunnel says when nothing listens on it", async () => {
    const port = await freePort();
    const attempt = server.start(["sleep", "1000"], { port });
    expect(await verdict(attempt, false)).toMatchObject({ message: `port ${port}: connection refused` });
    expect((await server.tunnel(attempt)).error).toBe(`port ${port}: connection refused`);
    expect((await server.tunnel(999)).error).toBe("the replica is not running");
    expect(await server.run(["true"], { port })).toMatchObject({
      ending: "lost",
      message: expect.stringContaining("ports"),
    });
    server.order({ type: "stop", attempt, graceMs: 0 });
    await server.exit(attempt);
    expect((await server.run(["printenv", "BERTH_PORT"], { port })).out).toBe(`${port}\n`);
  });

  it("do not start on a port that another program has", async () => {
    const port = await freePort();
    const otherProgram = createServer().listen(port, "127.0.0.1");
    onTestFinished(() => void otherProgram.close());
    await once(otherProgram, "listening");
    expect(await server.run(["true"], { port })).toMatchObject(unstartable(`another program listens on port ${port}`));
  });

  it("end with their agent when its fleet dismisses it", async () => {
    const { line } = await server.startScript("echo $$; exec sleep 1000");
    server.send({ type: "refused", message: "n1 is no longer part of the fleet lab", final: true, dismissed: true });
    expect(await once(node.agent!, "close")).toEqual([EXIT_DISMISSED, null]);
    expect(node.log).toContain("no longer part of the fleet lab");
    expect(isAlive(Number(line))).toBe(false);
  });
});

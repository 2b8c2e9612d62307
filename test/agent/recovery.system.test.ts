import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { makeToken } from "../../src/platform/network/tokens.ts";
import { needsThat } from "../support/needs.ts";
import { isAlive } from "../support/pids.ts";
import { until } from "../support/until.ts";
import { ScriptedServer } from "./scripted-server.ts";
import { type NodeOptions, TestNode } from "./test-node.ts";

function makeNode(options?: NodeOptions) {
  const node = new TestNode(options);
  onTestFinished(() => node.destroy());
  return { node, server: node.server };
}

const attemptsOf = (reports: { attempt: number }[]) => reports.map(({ attempt }) => attempt);

describe("a node", () => {
  it("keeps tasks and their exits through the end of its agent, and then of its launcher", async () => {
    const { node, server } = makeNode({ dataDir: "long-".repeat(30) });
    const first = await node.start();
    const gate = node.path("gate");
    const { attempt, line } = await server.startScript(
      `echo $$; until [ -e ${gate} ]; do sleep 0.02; done; seq 9999; exit 5`,
    );
    expect(await node.stopAgent("SIGTERM")).toBe(0);
    expect(await node.start()).toMatchObject({
      launcher: first.launcher,
      secret: first.secret,
      started: [{ attempt }],
    });

    await node.stopAgent("SIGKILL");
    writeFileSync(gate, "");
    await until(() => !node.launcherPid());
    appendFileSync(`${node.dataDir}/journal`, '{"type":"exit","exit":{"att');
    expect((await node.start()).launcher).not.toBe(first.launcher);
    const exit = await server.exit(attempt);
    expect(exit).toMatchObject({ ending: "exited", exitCode: 5, out: `${line}\n${execFileSync("seq", ["9999"])}` });
  });

  it("kills what a dead launcher left, reports it lost with its output, and never starts it again", async () => {
    const { node, server } = makeNode();
    const first = await node.start();
    const { attempt, line } = await server.startScript(
      "(env -i setsid sleep 1000 & printf '%s ' $!); echo $$; sleep 1000",
    );
    await until(() => existsSync(`${node.dataDir}/output/${attempt}.stdout.0`));
    const hello = await server.helloAfter(() => node.killLauncher());
    expect(hello).toMatchObject({ started: [], exited: [{ attempt, ending: "lost" }] });
    expect(line.split(" ").map(Number).map(isAlive)).toEqual([false, false]);

    const touch = ["touch", node.path("ran")];
    server.start(touch, { attempt });
    server.start(touch, { launcher: first.launcher });
    server.start(touch, { connection: 1 as never });
    const last = await server.run(["true"]);
    expect([...server.exits.keys()]).toEqual([attempt, last.attempt]);
    expect((await server.exit(attempt)).out).toBe(`${line}\n`);
    expect(existsSync(node.path("ran"))).toBe(false);
  });

  it("refuses what it has no free resources for, and forgets everything for a new incarnation", async () => {
    const { node, server } = makeNode();
    await node.start();
    const { line } = await server.startScript("echo $$; sleep 1000", { resources: { milliCpus: 3000 }, gpus: ["0"] });
    expect(await server.run(["true"], { resources: { milliCpus: 1001 } })).toMatchObject({ ending: "lost" });
    expect(await server.run(["true"], { gpus: ["0"] })).toMatchObject({ ending: "lost" });
    expect(await server.run(["true"], { gpus: ["1"] })).toMatchObject({ ending: "exited" });

    await node.stopAgent("SIGTERM");
    server.incarnation = "second";
    expect(await node.start()).toMatchObject({ started: [], exited: [] });
    expect(isAlive(Number(line))).toBe(false);
  });

  it("accounts for every attempt in its hello, however many have ended", async () => {
    const { node, server } = makeNode();
    await node.start();
    const attempts = Array.from({ length: 600 }, () =>
      server.start(["head", "-c", "4000", "/dev/zero"], { resources: { milliCpus: 1 } }),
    );
    await until(() => server.exits.size === attempts.length);
    await node.stopAgent("SIGKILL");
    server.exits.clear();
    const { started, exited } = await node.start();
    expect(exited.length).toBeLessThan(attempts.length);
    expect(attemptsOf([...started, ...exited]).sort((a, b) => a - b)).toEqual(attempts);
    await until(() => server.exits.size === attempts.length);
  });

  it("clears a task for a reservation by the cluster's clock, with no agent", async () => {
    const { node, server } = makeNode();
    server.skewMs = 3_600_000;
    await node.start();
    const passed = { termAtMs: server.nowMs() - 1, killAtMs: server.nowMs() + 60_000 };
    expect(await server.run(["true"], { stopBy: passed })).toMatchObject({ ending: "cleared", startedAtMs: null });

    const { attempt, line } = await server.startScript("trap '' TERM; echo $$; sleep 1000", { stopGraceMs: 600_000 });
    server.order({
      type: "stopBy",
      attempt,
      stopBy: { termAtMs: server.nowMs() + 500, killAtMs: server.nowMs() + 600 },
    });
    await server.run(["true"]);
    await node.stopAgent("SIGKILL");
    await until(() => !isAlive(Number(line)));
    await node.start();
    expect(await server.exit(attempt)).toMatchObject({ ending: "cleared", exitCode: 137 });
  });

  it("moves on from a server that is down, and from one that has gone silent", async () => {
    const { node, server } = makeNode();
    const [down, silent] = await Promise.all([
      new ScriptedServer().listen(),
      new ScriptedServer().listen(),
      server.listen(),
    ]);
    onTestFinished(() => silent.close());
    onTestFinished(() => down.close());
    down.hangUpOnEveryone();
    Object.assign(silent, { token: server.token, answersPings: false, heartbeatMs: 50 });
    const hello = await server.helloAfter(() => node.spawnAgent("--server", `${down.url},${silent.url},${server.url}`));
    expect(hello.info).toMatchObject({ address: "127.0.0.1", labels: { hostname: "n1" } });
    await until(() => node.log.includes("the server stopped answering"));
    expect(node.log).not.toContain(server.token);
  });

  it("carries on with a full disk, and says what output it lost", async ({ skip }) => {
    const { node, server } = makeNode({ dataDir: "disk/data" });
    const disk = node.path("disk");
    mkdirSync(disk);
    const mounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=256k", "tmpfs", disk]).status === 0;
    if (!needsThat(mounted, "the right to mount a small tmpfs")) skip();
    try {
      await node.start();
      expect(() => writeFileSync(`${disk}/filler`, Buffer.alloc(1 << 20))).toThrow(/ENOSPC/);
      const long = await server.run(["seq", "100000"]);
      const short = await server.run(["seq", "3000"]);
      const gap = { state: "dropped", at: long.out.length, bytes: 588_895 - long.out.length };
      expect(long).toMatchObject({ exitCode: 0, missing: [{ ...gap, cause: expect.stringMatching(/no space left/) }] });
      expect(short.out).toBe(String(execFileSync("seq", ["3000"])));
      expect(readFileSync(`${node.dataDir}/journal`, "utf8").endsWith("\n")).toBe(false);

      rmSync(`${disk}/filler`);
      const last = await server.run(["true"]);
      const hello = await server.helloAfter(() => node.killLauncher());
      expect(attemptsOf([...hello.started, ...hello.exited])).toEqual(attemptsOf([long, short, last]));
    } finally {
      await node.stopAgent("SIGKILL");
      await node.killLauncher("SIGTERM");
      // Lazily, as the last threads of a dead process may still be closing its files.
      execFileSync("umount", ["--lazy", disk]);
    }
  });
});

describe("an agent that cannot work", () => {
  async function failure(node: TestNode, ...flags: string[]) {
    node.log = "";
    const [code] = await once(node.spawnAgent(...flags), "close");
    return `${code} ${node.log.trim().split("\n").at(-1)}`;
  }

  it("says why, and exits", async () => {
    const { node, server } = makeNode();
    await node.start();
    const running = node.agent;
    expect(await failure(node)).toMatch(/^1 .*another agent is running in/);
    node.agent = running;
    await node.stopAgent("SIGTERM");

    expect(await failure(node, "--name", "a b")).toMatch(/^2 .*--name "a b": must be letters/);
    expect(await failure(node, "--resource", "cpus=2")).toMatch(/^2 .*--resource "cpus": is a reserved name/);
    expect(await failure(node, "--blocks", "0")).toMatch(/^2 /);
    expect(node.log).toContain("a number of blocks, auto or shared");
    server.finalRefusal = "another agent holds the name n1";
    expect(await failure(node)).toMatch(/^1 .*another agent holds the name n1/);
    writeFileSync(node.path("token"), makeToken("join", "f".repeat(43)));
    expect(await failure(node)).toMatch(/^1 .*join\.token/);
  });
});

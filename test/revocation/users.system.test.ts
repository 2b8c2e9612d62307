import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { connect } from "node:net";
import { expect } from "vitest";
import { execute, running, sh } from "../interactive/support.ts";
import { caller, gather } from "../server/support.ts";
import type { TestCluster } from "../support/cluster.ts";
import { isAlive } from "../support/pids.ts";
import { freePort } from "../support/ports.ts";
import { deploy, settled } from "../support/services.ts";
import { attemptStates, eventsOf, expectClearError, HOUR_MS, outcome, reaches, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { closing, expectRefused, onTwoServers, openCall, signIn, statuses, throughEach } from "./support.ts";

const ONE_NODE = { agents: { n1: { cpus: 4 } } };

/** It ignores every polite signal, and leaves a process behind that would go on calling Berth. */
const STUBBORN_SHELL = 'trap "" TERM HUP; setsid sleep 1000 & echo $$ $!; while :; do sleep 0.1; done';

function as(c: TestCluster, url: string, token: string, ...args: string[]) {
  return c.launch(args, { env: { BERTH_SERVER: url, BERTH_TOKEN: token } });
}

async function openShell(c: TestCluster, url: string, token: string, job: number) {
  const shell = as(c, url, token, "exec", "-i", String(job), "--", ...sh(STUBBORN_SHELL));
  const pids = (await until(() => /^(\d+) (\d+)\n/.exec(shell.seen.stdout))).slice(1).map(Number);
  return { ...shell, pids };
}

onTwoServers("taking a user's access back", (story) => {
  story("a replaced token's shells, forwards, followers and pages end, and no other's", ONE_NODE, async (c) => {
    const [ann, bo] = [await c.addUser("ann"), await c.addUser("bo")];
    const port = await freePort();
    const echo = `net.createServer((s) => s.on("error", () => {}).pipe(s)).listen(${port}, "127.0.0.1", () => console.log("up"))`;
    const job = await running(ann, { command: [process.execPath, "-e", echo], stopGraceMs: HOUR_MS });
    const followers = await throughEach(c, (url) => as(c, url, ann.token, "logs", "-f", String(job)));
    await until(() => followers.every(({ seen }) => seen.stdout === "up\n"));
    const shells = await throughEach(c, (url) => openShell(c, url, ann.token, job));
    const forwards = await throughEach(c, async (url) => {
      const local = await freePort();
      const forward = as(c, url, ann.token, "forward", String(job), `${local}:${port}`);
      await until(() => forward.seen.stdout);
      const visitor = connect(local, "127.0.0.1");
      const dialled = await c.client({ server: url, token: ann.token }).dial(job, port);
      for (const socket of [visitor, dialled]) {
        socket.write("hello");
        expect(String((await once(socket, "data"))[0])).toBe("hello");
      }
      return { ...forward, cut: Promise.all([closing(visitor), once(dialled.resume(), "end")]) };
    });
    const sessions = await throughEach(c, (url) => signIn(url, ann.token));
    const pages = c.servers.map(({ url }, n) =>
      gather(c.client({ server: url, token: sessions[n] }).followEvents({ after: 0 })),
    );
    await until(() => pages.every(({ seen }) => seen.length > 0));
    const bystander = await openShell(c, c.urls, bo.token, await running(bo));

    const { token } = await c.admin.newToken("ann");

    for (const { done } of [...shells, ...forwards, ...followers]) expectClearError(await done, 1, /been replaced/);
    for (const { cut } of forwards) await cut;
    for (const { done } of pages) await expect(done).rejects.toThrow("been replaced");
    await until(() => !shells.some(({ pids }) => pids.some(isAlive)));
    for (const ended of [ann.token, ...sessions]) await expectRefused(c, ended, /been replaced/);
    expect([bystander.child.exitCode, bystander.pids.every(isAlive)]).toEqual([null, true]);
    expect(await attemptStates(c.admin, job)).toEqual(["running"]);
    expect((await execute(c.client({ token }), job, "echo again")).stdout).toBe("again\n");
  });

  story("so do its terminals, downloads and calls to services", ONE_NODE, async (c) => {
    const ann = await c.addUser("ann");
    await deploy(ann, "web", { auth: true });
    const maker = await submit(ann, { command: sh("head -c 100M /dev/urandom > big"), downloads: [{ path: "big" }] });
    expect(await outcome(ann, maker)).toBe("succeeded");
    const [{ attempt, files }] = await ann.files(maker);
    const downloads = await throughEach(c, async (url) => {
      const headers = { authorization: `Bearer ${ann.token}` };
      const asked = get(`${url}/v1/jobs/${maker}/files/${attempt}/${files.big.blob}`, { headers, agent: false });
      const [answer] = (await once(asked, "response")) as [IncomingMessage];
      expect(answer.statusCode).toBe(200);
      return { answer, ended: closing(answer) };
    });
    const calls = await throughEach(c, (url) => openCall(url, "web", ann.token));
    const stdin = { terminal: { columns: 80, rows: 24 } };
    const terminals = await throughEach(c, async (url) => {
      const job = await running(ann, { command: sh(STUBBORN_SHELL), stdin, stopGraceMs: HOUR_MS });
      await c.client({ server: url, token: ann.token }).attach(job);
      return job;
    });

    await c.admin.newToken("ann");

    for (const { ended } of calls) await ended;
    for (const { answer, ended } of downloads) {
      answer.resume();
      await ended;
      expect(answer.complete).toBe(false);
    }
    for (const job of terminals) {
      expect(await outcome(c.admin, job)).toBe("failed");
      expect((await c.admin.tasks(job))[0].attempts[0].message).toContain("token with which its terminal was opened");
    }
  });

  story("a shell does not outlive the server's right to check it", { ...ONE_NODE, lease: "5s" }, async (c) => {
    const ann = await c.addUser("ann");
    const leader = await c.leader();
    const shell = await openShell(c, leader.url, ann.token, await running(ann, { stopGraceMs: 1000 }));
    leader.pause();
    const successor = await c.leader(c.servers.filter((server) => server !== leader));
    await c.client({ server: successor.url }).newToken("ann");
    leader.resume();
    expect((await shell.done).code).not.toBe(0);
    await until(() => !shell.pids.some(isAlive));
    await expectRefused(c, ann.token, /been replaced/);
  });

  story("one who is no longer an administrator loses what they opened as one", ONE_NODE, async (c) => {
    const root = await c.addUser("root", { admin: true });
    const job = await running(await c.addUser("ann"), { command: sh("echo private; sleep 1000") });
    const followers = await throughEach(c, (url) => as(c, url, root.token, "logs", "-f", String(job)));
    await until(() => followers.every(({ seen }) => seen.stdout === "private\n"));
    const session = await signIn(c.server.url, root.token);

    await c.admin.changeUser("root", { admin: false });

    for (const { done } of followers) expectClearError(await done, 1, /root is no longer an administrator/);
    await expectRefused(c, session, /ended when its account changed/);
    expect(await statuses(c, root.token)).toEqual([200, 200]);
  });

  story("nothing acts in a disabled user's name, and their records stay", ONE_NODE, async (c) => {
    const ann = await c.addUser("ann");
    const finished = await submit(ann, { command: ["echo", "kept"] });
    await reaches(ann, finished, "succeeded");
    await deploy(ann, "web", { auth: true });
    const { token: serviceToken } = await ann.newServiceToken("web");
    const calls = await throughEach(c, (url) => openCall(url, "web", serviceToken));
    const schedule = await submit(ann, { name: "tick", command: ["true"], schedule: { cron: ["@every 1s"] } });
    const runs = async (job: number) => (await eventsOf(c.admin, "schedule.fired")).filter((each) => each.job === job);
    await until(async () => (await runs(schedule)).length > 0);
    const job = await running(ann, { command: sh(STUBBORN_SHELL), stopGraceMs: HOUR_MS });
    const shells = await throughEach(c, (url) => openShell(c, url, ann.token, job));
    const session = await signIn(c.server.url, ann.token);
    const link = (await ann.signInLink()).url.split("#")[1];

    expect(await c.berth("user", "change", "ann", "--disable")).toMatchObject({ code: 0 });

    const fired = (await runs(schedule)).length;
    for (const { done } of shells) expectClearError(await done, 1, /the account ann is disabled/);
    for (const { ended } of calls) await ended;
    for (const token of [ann.token, session]) await expectRefused(c, token, /the account ann is disabled/);
    await expectRefused(c, link, /disabled|has been used/, "POST /v1/sessions");
    await expectRefused(c, serviceToken, /its owner, ann, is disabled/, "GET /services/web/");
    await until(async () => (await c.node("n1"))?.attempts === 0);
    const clock = await submit(c.admin, { name: "clock", command: ["true"], schedule: { cron: ["@every 1s"] } });
    await until(async () => (await runs(clock)).length >= 3);
    expect((await runs(schedule)).length).toBe(fired);
    expect((await c.berth("logs", String(finished))).stdout).toBe("kept\n");

    await c.admin.changeUser("ann", { disabled: false });
    await until(async () => (await runs(schedule)).length > fired);
    await settled(ann, "web", 1);
    expect(await statuses(c, serviceToken, "GET /services/web/")).toEqual([200, 200]);
    await expectRefused(c, session, /ended when its account changed/);
  });

  story("a disabled user's task cannot call Berth while it is being stopped", ONE_NODE, async (c) => {
    const ann = await c.addUser("ann");
    const call = `http.get({ socketPath: process.env.BERTH_SOCKET.replace("@", "\\0"), path: "/v1/me" }, (r) => r.pipe(process.stdout))`;
    const script = `process.on("SIGTERM", () => ${call}); console.log("up"); setInterval(() => {}, 1000)`;
    const job = await running(ann, { command: [process.execPath, "-e", script] });
    const follower = c.launch(["logs", "-f", String(job)]);
    await until(() => follower.seen.stdout === "up\n");
    await c.admin.changeUser("ann", { disabled: true });
    await until(() => follower.seen.stdout.includes("}"));
    expect(follower.seen.stdout).toContain("the account ann is disabled");
  });

  story("a newcomer with a removed user's name has nothing of theirs", ONE_NODE, async (c) => {
    const old = await c.addUser("sam");
    await old.setSecret("KEY", "private");
    await old.setTemplate("own", "type: task\ncommands: [echo private]");
    mkdirSync(c.sandbox.path("data"));
    writeFileSync(c.sandbox.path("data", "notes"), "private");
    const uploads = [{ ...(await old.upload(c.sandbox.path("data"))), path: "data" }];
    const spec = { command: sh("echo private | tee out"), env: { WORD: "private" }, downloads: [{ path: "out" }] };
    const job = await submit(old, { ...spec, name: "work", items: ["private"], uploads });
    expect(await outcome(old, job)).toBe("succeeded");
    const [{ attempt, files }] = await old.files(job);
    const inside = ["spec", "follow?output=true", "files", `files/${attempt}/${files.out.blob}`].map(
      (p) => `GET /v1/jobs/${job}/${p}`,
    );
    for (const line of inside) expect(await statuses(c, old.token, line), line).toEqual([200, 200]);
    const session = await signIn(c.server.url, old.token);
    const streams = await throughEach(c, (url) =>
      gather(c.client({ server: url, token: old.token }).followEvents({ after: 0 })),
    );
    await until(() => streams.every(({ seen }) => seen.length > 0));

    await c.admin.removeUser("sam");
    for (const { done } of streams) await expect(done).rejects.toThrow("the user sam has been removed");
    const { token } = await c.addUser("sam");

    for (const ended of [old.token, session]) await expectRefused(c, ended, /its user removed/);
    for (const line of inside) expect(await statuses(c, token, line), line).toEqual([403, 403]);
    for (const { url } of c.servers) {
      const [sam, call] = [c.client({ server: url, token }), caller(url, token)];
      expect([await sam.secrets(), await sam.templates(), await sam.jobs({ user: "sam" })]).toEqual([[], [], []]);
      for (const path of ["", "/tasks"])
        expect((await call(`GET /v1/jobs/${job}${path}`)).text).not.toContain("private");
      expect((await call(`GET /v1/uploads/${uploads[0].blob}`)).body).toEqual({ stored: false });
      await expect(sam.submit({ command: ["true"], uploads })).rejects.toThrow("you have not uploaded");
      await expect(sam.job("work")).rejects.toThrow();
      await expect(sam.retry(job)).rejects.toThrow("an earlier user named sam");
    }
  });

  story("signing out ends that sign-in on every server, and for good", {}, async (c) => {
    const ann = await c.addUser("ann");
    const other = await signIn(c.server.url, ann.token);
    const sessions = await throughEach(c, (url) => signIn(url, ann.token));
    for (const [n, token] of sessions.entries()) {
      const stream = gather(c.client({ server: c.servers[n].url, token }).followEvents({ after: 0 }));
      await until(() => stream.seen.length > 0);
      expect((await caller(c.servers[1 - n].url, token)("DELETE /v1/sessions/current")).status).toBe(200);
      await expect(stream.done).rejects.toThrow("signed out");
      await expectRefused(c, token, /signed out/);
    }
    await Promise.all(c.servers.map((server) => server.stop()));
    await Promise.all(c.servers.map((server) => server.start()));
    for (const token of sessions) await expectRefused(c, token, /signed out/);
    for (const token of [other, ann.token]) expect(await statuses(c, token)).toEqual([200, 200]);
    expect(await statuses(c, ann.token, "DELETE /v1/sessions/current")).toEqual([400, 400]);
  });
});

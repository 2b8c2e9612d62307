import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { containsToken } from "../../src/platform/network/tokens.ts";
import { readSession, sessionToken, whySessionEnded } from "../../src/server/auth/session-tokens.ts";
import { caller } from "../server/support.ts";
import { hasPostgres, usePostgres } from "../store/harness.ts";
import { TestCluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

test("a session is good until its time, in its own cluster, and unaltered", () => {
  const signer = { privateKey: "key", incarnation: "first" };
  const signIn = { tokenHash: sha256("token"), untilMs: 1000, generation: 0, id: "one" };
  const token = sessionToken(signer, signIn);
  expect(readSession(token, signer)).toEqual(signIn);
  expect([whySessionEnded(signIn, {}, 999), whySessionEnded(signIn, {}, 1000)]).toEqual([
    undefined,
    expect.stringContaining("run out"),
  ]);
  for (const terms of ["2000.0.one", "1000.1.one", "1000.0.two"])
    expect(readSession(token.replace("1000.0.one", terms), signer), terms).toBeUndefined();
  expect(readSession(token, { ...signer, privateKey: "other" })).toBeUndefined();
  expect(readSession(token, { ...signer, incarnation: "restored" })).toBeUndefined();
  expect(containsToken(token), "so that the proxy and the logs leave it out").toBe(true);
});

describe.runIf(hasPostgres())("on two servers", () => {
  const postgres = usePostgres();
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = new TestCluster();
    await cluster.start({ servers: 2, database: await postgres().createDatabase(), lease: "30s" });
  });
  afterAll(() => cluster?.destroy());

  const on = (server: number, token = cluster.adminToken) => caller(cluster.servers[server]!.url, token);
  const codeOf = (link: string) => link.trim().split("#")[1]!;

  test("a link from either server signs in once, on either, and is good for nothing else", async () => {
    for (const maker of [0, 1]) {
      const code = codeOf((await on(maker)("POST /v1/sessions/links")).body.path);
      expect((await on(0, code)("GET /v1/me")).status).toBe(401);
      const answers = await Promise.all([0, 1, 0, 1].map((server) => on(server, code)("POST /v1/sessions")));
      expect(answers.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);
      const { token } = answers.find(({ status }) => status === 200)!.body;
      for (const server of [0, 1]) expect((await on(server, token)("GET /v1/me")).body.name).toBe("admin");
    }
  });

  test("a session has its user's rights, cannot prolong itself, and ends with the token", async () => {
    const ann = await cluster.addUser("ann");
    const session = on(0, (await on(1, ann.token)("POST /v1/sessions")).body.token);
    const unused = codeOf((await ann.signInLink()).url);
    expect((await session("GET /v1/overview")).status).toBe(200);
    for (const line of ["GET /v1/users", "POST /v1/sessions", "POST /v1/sessions/links"])
      expect((await session(line)).status, line).toBe(403);
    await cluster.admin.newToken("ann");
    expect((await session("GET /v1/overview")).status).toBe(401);
    expect((await on(0, unused)("POST /v1/sessions")).status).toBe(401);
  });

  test("berth ui hands the browser a private file, and not the link", async () => {
    const seen = cluster.sandbox.path("seen");
    const browser = cluster.sandbox.path("browser");
    writeFileSync(browser, `#!/bin/sh\necho "$@" > ${seen}.new; mv ${seen}.new ${seen}`, { mode: 0o700 });
    const { stdout, code } = await cluster.launch(["ui"], { env: { BROWSER: browser } }).done;
    expect(code).toBe(0);
    const file = await until(() => existsSync(seen) && readFileSync(seen, "utf8").trim());
    expect(statSync(file).mode & 0o077).toBe(0);
    expect(readFileSync(file, "utf8")).toContain(stdout.trim());
    expect((await on(1, codeOf(stdout))("POST /v1/sessions")).status).toBe(200);
  });

  test("a pasted file sees nothing of the server's", async () => {
    const check = async (text: string) => (await on(0)("POST /v1/check", { text })).body;
    const [variable, upload] = await Promise.all([
      check("type: task\ncommands: [env]\nenv: [HOME]"),
      check("type: task\ncommands: [ls]\nfiles: [./data]"),
    ]);
    expect(variable).toMatchObject({ error: { line: 3, message: expect.stringContaining("HOME") }, requests: [] });
    expect(upload).toMatchObject({ error: { message: expect.stringContaining("berth apply") }, requests: [] });
  });

  test.each([
    ["/v1/timeline?from=2027-01-02T00:00:00Z&to=2027-01-01T00:00:00Z", "is not earlier than"],
    ["/v1/timeline?from=2027-01-01T00:00:00Z&to=2027-01-02T00:00:00Z&limit=101", "limit"],
    ["/v1/overview/use?period=year", "period"],
    ["/v1/jobs/1/grid?cells=0", "cells"],
  ])("%s is refused", async (path, cause) => {
    expect(await on(0)(`GET ${path}`)).toMatchObject({ status: 400, message: expect.stringContaining(cause) });
  });
});

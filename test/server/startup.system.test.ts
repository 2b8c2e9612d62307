import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { get } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { generate } from "selfsigned";
import { describe, expect, onTestFinished, test } from "vitest";
import { Berth } from "../../src/client/index.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { scrub } from "../../src/platform/log.ts";
import { agentFor, UNTRUSTED_SERVER } from "../../src/platform/network/dial.ts";
import { makeToken, randomSecret } from "../../src/platform/network/tokens.ts";
import { makeCertificate } from "../../src/server/startup/certificate.ts";
import { establishIdentity } from "../../src/server/startup/identity.ts";
import type { Store } from "../../src/store/store.ts";
import { expectClearError, outcome, outputOf, submit } from "../support/stories.ts";
import { caller, ownCluster, ownSandbox, startServer } from "./support.ts";

test("bad flags are refused by name, before anything is written", async () => {
  const sandbox = ownSandbox();
  const junk = sandbox.write("junk.pem", "junk");
  const cases: [string[], RegExp][] = [
    [["--listen", "7400"], /--listen "7400" is not HOST:PORT/],
    [["--lease", "3"], /--lease .* invalid/],
    [["--max-live-jobs", "0"], /--max-live-jobs/],
    [["--advertise", "http://host:1"], /--advertise/],
    [["--tls-cert", junk], /together/],
    [["--listen", "0.0.0.0:0", "--tls-cert", junk, "--tls-key", junk], /PEM/],
  ];
  for (const [flags, message] of cases) {
    expectClearError(
      await sandbox.run(["server", "--data-dir", "data", "--listen", "127.0.0.1:0", ...flags]),
      2,
      message,
    );
  }
  expect(existsSync(sandbox.path("data"))).toBe(false);
});

test("a directory or a port that is in use is refused; SIGTERM frees both, and the lease", async () => {
  const sandbox = ownSandbox();
  const first = await startServer(sandbox, "data", ["--lease", "1h"]);
  const second = (dir: string, listen: string) => sandbox.run(["server", "--data-dir", dir, "--listen", listen]);
  expectClearError(await second("data", "127.0.0.1:0"), 1, /in use: another server/);
  expectClearError(await second("other", new URL(first.url).host), 1, /port is in use/);
  first.child.kill("SIGTERM");
  expect((await first.done).code).toBe(0);
  expect(existsSync(sandbox.path("data", "server.json"))).toBe(false);
  const again = await startServer(sandbox, "data");
  expect((await caller(again.url, first.token())("GET /v1/me")).body).toMatchObject({ name: "admin", unixUser: null });
});

describe("creating a cluster", () => {
  const log = { info() {}, warn() {}, error() {} };
  function storeThat(loseReply: boolean) {
    const state: { identity?: unknown; adminHash?: string } = {};
    const store = {
      identity: async () => state.identity,
      async create(identity, admin) {
        if (!state.identity) Object.assign(state, { identity, adminHash: admin.tokenHash });
        if (loseReply) throw new Error("crash");
        return state.identity === identity;
      },
    } as Store;
    return { store, state };
  }

  test("a crash just after the store took it still ends in token files", async () => {
    const { dir } = ownSandbox();
    const { store, state } = storeThat(true);
    await expect(establishIdentity(store, dir, log)).rejects.toThrow("crash");
    expect(existsSync(join(dir, "admin.token"))).toBe(false);
    await establishIdentity(store, dir, log);
    expect(sha256(readFileSync(join(dir, "admin.token"), "utf8").trim())).toBe(state.adminHash);
    expect(existsSync(join(dir, "cluster.draft"))).toBe(false);
  });

  test("of servers that start together, only the winner writes tokens", async () => {
    const dirs = [ownSandbox().dir, ownSandbox().dir, ownSandbox().dir];
    const { store } = storeThat(false);
    expect(new Set(await Promise.all(dirs.map((dir) => establishIdentity(store, dir, log)))).size).toBe(1);
    expect(dirs.filter((dir) => existsSync(join(dir, "admin.token")))).toHaveLength(1);
  });
});

describe("off loopback", () => {
  test("the server speaks TLS, and a token knows its certificate", async () => {
    const server = await startServer(ownSandbox(), "data", ["--listen", "0.0.0.0:0"]);
    expect(server.url).toMatch(/^https:\/\/127\.0\.0\.1:/);
    const client = new Berth({ server: server.url, token: server.token() });
    expect((await client.me()).name).toBe("admin");
    const plain = new Berth({ server: server.url.replace("https", "http"), token: server.token() });
    await expect(plain.me()).rejects.toThrow("use https://");
  });

  test("a given certificate is served, and is good where an authority vouches for it", async () => {
    const sandbox = ownSandbox();
    const extensions = [{ name: "subjectAltName" as const, altNames: [{ type: 7 as const, ip: "127.0.0.1" }] }];
    const pem = await generate([{ name: "commonName", value: "site" }], {
      keyType: "ec",
      algorithm: "sha256",
      extensions,
    });
    const [cert, key] = [sandbox.write("cert.pem", pem.cert), sandbox.write("key.pem", pem.private)];
    const server = await startServer(sandbox, "data", ["--listen", "0.0.0.0:0", "--tls-cert", cert, "--tls-key", key]);
    const env = { BERTH_SERVER: server.url, BERTH_TOKEN: server.token() };
    expect(await sandbox.run(["nodes", "--json"], { env: { ...env, NODE_EXTRA_CA_CERTS: cert } })).toMatchObject({
      code: 0,
    });
    expect((await sandbox.run(["nodes"], { env })).stderr).toMatch(/no trusted authority/);
  });

  test("a server with another certificate is sent not one byte", async () => {
    const { certificate, privateKey } = await makeCertificate();
    let received = "";
    const stranger = createServer({ cert: certificate, key: privateKey }, (socket) => {
      socket.on("error", () => {}).on("data", (data) => (received += data));
    });
    onTestFinished(() => void stranger.close());
    await once(stranger.listen(0, "127.0.0.1"), "listening");
    const url = new URL(`https://127.0.0.1:${(stranger.address() as AddressInfo).port}`);
    const [error] = await once(get(url, { agent: await agentFor(url, makeToken("user", randomSecret())) }), "error");
    await once(stranger.close(), "close");
    expect([error.code, received]).toEqual([UNTRUSTED_SERVER, ""]);
  });

  test("a token is never sent in the clear", async () => {
    await expect(agentFor(new URL("http://cluster.invalid:7400"), "token")).rejects.toThrow(
      "https://cluster.invalid:7400",
    );
  });
});

test("the log hides tokens and passwords", () => {
  const line = `${makeToken("join", randomSecret())} postgres://me:p@ss@db/x?password=word&a=b https://db:5432/@`;
  expect(scrub(line)).toBe("berth.join.[hidden] postgres://me:[hidden]@db/x?password=[hidden]&a=b https://db:5432/@");
});

test("a restored directory has working token files, and the old tokens work as well", async () => {
  const cluster = await ownCluster({ agents: { n1: {} } });
  const { server, admin } = cluster;
  const id = await submit(admin, { command: ["seq", "10000"] });
  await outcome(admin, id);
  const output = await outputOf(admin, id);
  expect((await cluster.berth("backup", "copy")).code).toBe(0);
  const restore = (...flags: string[]) =>
    cluster.sandbox.run(["restore", "copy", "--data-dir", server.dataDir, ...flags]);
  expectClearError(await restore("--force"), 1, /another server is running/);
  await server.stop();
  expect((await restore()).stderr).toMatch(/--force/);
  expect(JSON.parse((await restore("--force", "--json")).stdout)).toMatchObject({ jobs: 1, newTokenFiles: [] });

  rmSync(server.dataDir, { recursive: true });
  expect((await restore()).stdout).toMatch(/admin\.token\n.*join\.token\n.*bridge\.token/);
  await server.start();
  const fresh = server.token("admin");
  expect(fresh).not.toBe(cluster.adminToken);
  for (const client of [admin, cluster.client({ token: fresh })]) expect(await outputOf(client, id)).toEqual(output);
  await cluster.addAgent("n2", { tokenFile: join(server.dataDir, "join.token") });

  await admin.newToken("admin");
  expect((await caller(server.url, fresh)("GET /v1/me")).status).toBe(401);
});

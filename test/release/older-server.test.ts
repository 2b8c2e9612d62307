import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { localPaths } from "../../src/cli/local/state.ts";
import { Berth } from "../../src/client/index.ts";
import { API_VERSION, API_VERSION_HEADER } from "../../src/model/wire/api-version.ts";
import { identify, isAlive } from "../../src/platform/os/process.ts";
import { ownSandbox } from "../server/support.ts";
import { expectClearError } from "../support/stories.ts";
import { fixturePath } from "./fixture.ts";

const BACKUP = readFileSync(fixturePath("0.1.0", "sqlite.backup"));

/** Grants everything. Like 0.1.0, it names no version unless it is given one. */
async function serverWith(headers = {}) {
  const requests: string[] = [];
  const server = createServer(({ method, url }, response) => {
    requests.push(`${method} ${url}`);
    response.writeHead(200, headers).end(url === "/v1/backup" ? BACKUP : "{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

test("commands refuse an older server before they change anything, but can back it up", async () => {
  const { url, requests } = await serverWith();
  const sandbox = ownSandbox();
  const berth = (...args: string[]) => sandbox.run(args, { env: { BERTH_SERVER: url, BERTH_TOKEN: "t" } });
  for (const args of ["run -- true", "files 3", "cancel 3"])
    expectClearError(await berth(...args.split(" ")), 1, /older Berth.*Upgrade the server.*berth down/s);
  expect(requests.filter((request) => !request.startsWith("GET"))).toEqual([]);
  expect((await berth("backup", "saved")).code).toBe(0);
  expect(readFileSync(sandbox.path("saved")).equals(BACKUP)).toBe(true);
});

test("berth up leaves the agent of an older local cluster alone", async () => {
  const { url } = await serverWith();
  const sandbox = ownSandbox();
  const [server, agent] = [0, 1].map(() => {
    const daemon = spawn("sleep", ["600"], { cwd: "/" });
    onTestFinished(() => void daemon.kill());
    return identify(daemon.pid!)!;
  });
  const env = { BERTH_HOME: sandbox.path("local") };
  const paths = localPaths(env);
  const write = (path: string, text: string) => sandbox.write(relative(sandbox.dir, path), text);
  write(paths.adminToken, "t");
  write(paths.daemons, JSON.stringify({ server, agent, url, ready: true }));
  write(`${paths.server}/server.json`, JSON.stringify({ url, pid: server!.pid }));
  expectClearError(await sandbox.run(["up", "--cpus", "3"], { env }), 1, /older Berth/);
  expect(isAlive(agent)).toBe(true);
});

test("the check costs a request only if a client's first is a change", async () => {
  const { url, requests } = await serverWith({ [API_VERSION_HEADER]: API_VERSION });
  const [reader, writer] = [0, 1].map(() => new Berth({ server: url, token: "t" }));
  await reader!.nodes();
  for (const berth of [reader, writer, writer]) await berth!.submit({ command: ["true"] });
  expect(requests).toEqual(["GET /v1/nodes", "POST /v1/jobs", "GET /v1/me", "POST /v1/jobs", "POST /v1/jobs"]);
});

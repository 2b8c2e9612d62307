import { createHash, randomBytes } from "node:crypto";
import { on, once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { TestCluster } from "../support/cluster.ts";
import type { TestServer } from "../support/server.ts";
import { ask, deploy, openEcho, serviceSpec } from "../support/services.ts";
import { needsPostgres, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";

const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });

/** What holds on any server. `start` gives the one to ask. */
function proxyContract(start) {
  const c = new TestCluster();
  let server: TestServer;
  const at = (path) => `${server.url}/services/${path}`;
  beforeAll(async () => {
    server = await start(c);
    await c.addAgent("n1", { server: server.url });
    await Promise.all([
      deploy(c.admin, "open"),
      deploy(c.admin, "pair", { replicas: 2, stripPrefix: false, probes: [] }),
      deploy(c.admin, "locked", { auth: true }),
    ]);
  });
  afterAll(() => c.destroy());

  test("a replica sees the path below its prefix, and where the request came from", async () => {
    const forged = { "x-forwarded-host": "forged", "x-forwarded-proto": "forged", "berth-forwarded-by": "me" };
    const headers = {
      ...forged,
      "x-forwarded-for": "10.1.1.1",
      host: "front.example",
      connection: "x-hop",
      "x-hop": "1",
    };
    const seen = (await ask(at("open/a%2Fb/c?x=1+2&y=%26"), { method: "PUT", headers })).json();
    expect(seen).toMatchObject({ method: "PUT", url: "/a%2Fb/c?x=1+2&y=%26" });
    expect(seen.headers).toEqual({
      host: "front.example",
      connection: "keep-alive",
      "content-length": "0",
      "x-forwarded-for": "10.1.1.1, 127.0.0.1",
      "x-forwarded-host": "front.example",
      "x-forwarded-proto": "http",
      "x-forwarded-prefix": "/services/open",
    });
    expect(await ask(at("open?x=1"))).toMatchObject({ status: 308, headers: { location: "open/?x=1" } });
    expect(await ask(at("nothing/"))).toMatchObject({ status: 404, text: expect.stringContaining("no service") });
  });

  test("replicas take turns, over connections that are kept", async () => {
    const seen = [];
    for (let n = 0; n < 20; n++) seen.push((await ask(at("pair/x"))).json());
    expect(seen[0].url).toBe("/services/pair/x");
    expect(seen.filter(({ pid }) => pid === seen[0].pid)).toHaveLength(10);
    expect(new Set(seen.map(({ peer }) => peer)).size).toBeLessThan(10);
  });

  test("a service wants its owner's token or its own, and its own is good for nothing else", async () => {
    const status = async (path, options) => (await ask(at(path), options)).status;
    const [ann, { token: old }] = [await c.addUser("ann"), await c.admin.newServiceToken("locked")];
    const own = (await c.berth("service", "token", "locked")).stdout.trim();
    const { token: other, job } = await c.admin.newServiceToken("open");
    const join = c.servers.find((each) => each.hasTokens()).token("join");
    for (const token of [own, c.adminToken]) expect(await status("locked/", bearer(token))).toBe(200);
    for (const token of [old, other, join, "x"]) expect(await status("locked/", bearer(token))).toBe(401);
    expect(await status("locked/", bearer(ann.token))).toBe(403);
    expect(await status("locked/")).toBe(401);
    expect(await status(`locked/?berth_token=${own}`)).toBe(200);
    expect(await status(`locked/?berth_token=${ann.token}`)).toBe(401);
    expect((await ask(`${server.url}/v1/jobs`, bearer(own))).status).toBe(401);
    await expect(ann.newServiceToken(job.id)).rejects.toMatchObject({ code: "forbidden" });
  });

  test("not even an administrator opens a user's service, until it is shared with all users", async () => {
    const [bob, eve] = [await c.addUser("bob"), await c.addUser("eve")];
    await deploy(bob, "bobs", { auth: undefined });
    const session = async ({ token }) =>
      (await ask(`${server.url}/v1/sessions`, { method: "POST", ...bearer(token) })).json().token;
    const tokens = [bob.token, await session(bob), eve.token, await session(eve), c.adminToken, "x"];
    const statuses = () => Promise.all(tokens.map(async (each) => (await ask(at("bobs/"), bearer(each))).status));
    expect(await statuses()).toEqual([200, 200, 403, 403, 403, 401]);
    expect((await ask(at("bobs/"), bearer(eve.token))).text).toContain("auth: users");

    const { job, change } = await bob.submit(serviceSpec("bobs", { auth: "users" }));
    expect([change, job.service.auth]).toEqual(["settings", "users"]);
    expect(await statuses()).toEqual([200, 200, 200, 200, 200, 401]);
    for (const token of tokens.slice(2, 4)) {
      const headers = { ...bearer(token).headers, cookie: `berth_session=${token}`, "berth-token": token };
      expect((await ask(at("bobs/"), { headers })).text).not.toMatch(/berth[-_.]/);
    }
    expect((await c.berth("show", String(job.id))).stdout).toContain("needs any user's token");
    await expect(bob.submit(serviceSpec("bobs", { auth: "user" }))).rejects.toThrow('true|false|"users"');
  });

  test("no credential of Berth's reaches a replica, and the service's own do", async () => {
    const token = c.adminToken;
    const headers = {
      cookie: `a=1; berth_session=s; b=${token}; c=3`,
      referer: `http://x/?t=${token}`,
      "x-api-key": token,
    };
    const basic = `Basic ${Buffer.from(`me:${token}`).toString("base64")}`;
    const query = `?q=1&t=${token.replaceAll(".", "%2E")}`;
    for (const [name, authorization] of [
      ["locked", `Bearer ${token}`],
      ["open", `Bearer ${token}`],
      ["open", basic],
    ]) {
      const seen = (await ask(at(`${name}/${query}`), { headers: { ...headers, authorization } })).json();
      expect(seen).toMatchObject({ url: "/?q=1", headers: { cookie: "a=1; c=3" } });
      expect(Object.keys(seen.headers).filter((key) => /^(authorization|referer|x-api-key|berth)/.test(key))).toEqual(
        [],
      );
    }
    const both = { "berth-token": token, authorization: "Bearer theirs" };
    const seen = await ask(at("locked/"), { headers: both });
    expect(seen.json().headers.authorization).toBe("Bearer theirs");
    expect(seen.text).not.toContain(token);
  });

  test("an answer cannot reach beyond its service in a browser", async () => {
    const given = {
      location: "/login",
      "set-cookie": ["a=1; Path=/; Domain=example.org; HttpOnly", "berth_session=mine"],
      "content-security-policy": "img-src 'none'",
      "service-worker-allowed": "/",
      "clear-site-data": '"cookies"',
    };
    const { status, headers } = await ask(
      at(`open/answer?${new URLSearchParams({ status: "302", headers: JSON.stringify(given) })}`),
    );
    expect(status).toBe(302);
    expect(headers).toMatchObject({
      location: "/services/open/login",
      "set-cookie": ["a=1; HttpOnly; Path=/services/open"],
      "content-security-policy": expect.stringMatching(/^sandbox [^,]*, img-src 'none'$/),
      "x-content-type-options": "nosniff",
    });
    expect(JSON.stringify(headers)).not.toMatch(/same-origin|service-worker|clear-site/);
  });

  test("a replica cannot send a caller, with their token, on to the API", async () => {
    const redirect = async (location) => {
      const query = new URLSearchParams({ status: "307", headers: JSON.stringify({ location }) });
      const { headers } = await ask(at(`open/answer?${query}`));
      expect(headers).not.toHaveProperty("berth-party");
      return headers.location;
    };
    for (const location of ["../../v1/jobs", "/../../v1/jobs", `${server.url}/v1/jobs`])
      expect(await redirect(location)).toBeUndefined();
    expect(await redirect("/v1/models")).toBe("/services/open/v1/models");
    expect(await redirect("https://example.org/v1/models")).toBe("https://example.org/v1/models");
  });

  test("bodies stream both ways at once, and large ones arrive whole", async () => {
    const echo = await openEcho(at("open/"));
    for (const piece of ["one", "two"]) expect(await echo.say(piece)).toBe(piece);
    expect(await echo.end()).toBe(true);

    const body = randomBytes(12 << 20).toString("base64");
    const hash = (data) => createHash("sha256").update(data).digest("hex");
    expect((await ask(at("open/hash"), { method: "POST", body })).text).toBe(hash(body));
    expect(hash((await ask(at("open/echo"), { method: "POST", body })).text)).toBe(hash(body));
  });

  test("a body stays a body, whatever the headers say of it", async () => {
    const body = "GET /drop HTTP/1.1\r\nhost: x\r\n\r\n";
    const hash = createHash("sha256").update(body).digest("hex");
    for (const headers of [
      { "content-length": body.length, connection: "content-length" },
      { "transfer-encoding": "chunked" },
    ])
      expect((await ask(at("open/hash"), { headers, body })).text).toBe(hash);
  });

  test("a WebSocket works, needs the token, and ends for the replica when its caller leaves", async () => {
    const socket = new WebSocket(at("locked/socket?a=1"), bearer(c.adminToken));
    const messages = on(socket, "message");
    const next = async () => String((await messages.next()).value[0]);
    const greeting = await next();
    expect(JSON.parse(greeting).url).toBe("/socket?a=1");
    expect(greeting).not.toContain(c.adminToken);
    socket.send("hello");
    expect(await next()).toBe("hello");
    socket.terminate();
    await until(async () => (await c.berth("logs", "locked")).stdout.includes("[0] a socket closed"));

    const refusal = async (path) => (await once(new WebSocket(at(path)), "error"))[0].message;
    expect(await refusal("locked/socket")).toContain("401");
    expect(await refusal("open/elsewhere")).toContain("400");
  });

  test("a request that a replica may have acted on is sent again only if it is safe", async () => {
    const drops = async () => (await ask(at("open/"))).json().drops;
    const answer = await ask(at("open/drop"), { method: "POST" });
    expect(answer).toMatchObject({ status: 503, text: expect.stringContaining("took the request but gave no answer") });
    expect(await drops()).toBe(1);
    expect((await ask(at("open/drop"))).status).toBe(503);
    expect(await drops()).toBe(4);
  });

  test("a replica's broken answer fails that request alone", async () => {
    const raw = (said) => ask(at(`open/raw?${new URLSearchParams({ text: said })}`));
    const switched = "HTTP/1.1 101 X\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n";
    for (const said of ["nonsense", "HTTP/1.1 099 Low\r\n\r\n", switched]) expect((await raw(said)).status).toBe(503);
    await expect(raw("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n")).rejects.toThrow();
    expect((await raw("HTTP/1.0 200 OK\r\n\r\nuntil the end")).text).toBe("until the end");
  });

  test("a caller that speaks HTTP/1.0 is answered", async () => {
    const socket = connect(server.port, "127.0.0.1");
    socket.write("GET /services/open/old HTTP/1.0\r\n\r\n");
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*"url":"\/old"/s);
  });

  test("a change of settings holds for the very next request", async () => {
    expect((await c.admin.submit(serviceSpec("open", { auth: true }))).change).toBe("settings");
    expect((await ask(at("open/"))).status).toBe(401);
    await c.admin.scale("open", 0);
    expect(await ask(at("open/"), bearer(c.adminToken))).toMatchObject({
      status: 503,
      text: expect.stringContaining("scaled to no replicas"),
    });
  });
}

describe("one server", () => proxyContract(async (c) => (await c.start()).server));

describe.runIf(needsPostgres())("a standby, with the agent behind it too", () => {
  const postgres = usePostgres();
  proxyContract(async (c) => {
    await c.start({ servers: 2, lease: "30s", database: await postgres().createDatabase() });
    const leader = await c.leader();
    return c.servers.find((server) => server !== leader);
  });
});

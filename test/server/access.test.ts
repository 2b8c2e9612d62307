import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Berth } from "../../src/client/index.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { parseToken } from "../../src/platform/network/tokens.ts";
import { eventsOf, outcome, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { caller, decoded, gather, inline, ownCluster, ScriptedAgent, scriptedAgent, useCluster } from "./support.ts";

const cluster = useCluster();
const as = (token?: string) => caller(cluster.server.url, token);

describe("tokens", () => {
  test("every documented route wants a user's token, except the agents' own", async () => {
    const { paths } = (await as()("GET /v1/openapi.json")).body;
    const routes = Object.entries<object>(paths)
      .filter(([path]) => path.startsWith("/v1/") && !path.startsWith("/v1/agent"))
      .flatMap(([path, methods]) =>
        Object.keys(methods).map((m) => `${m.toUpperCase()} ${path.replace(/{\w+}/, "a")}`),
      );
    expect(routes.length).toBeGreaterThan(30);
    const tokens = [undefined, `${cluster.adminToken}x`, cluster.server.token("join"), cluster.server.token("bridge")];
    for (const route of routes) {
      const statuses = await Promise.all(tokens.map(async (token) => (await as(token)(route)).status));
      expect(statuses, route).toEqual([401, 401, 403, 403]);
    }
  });

  test("a repeated request gets the same token, which is in no file and no log", async () => {
    const add = () => as(cluster.adminToken)("POST /v1/users", { name: "ada" }, { "idempotency-key": "first" });
    const { body } = await add();
    expect(body.user).toMatchObject({ name: "ada", unixUser: "ada", admin: false });
    expect((await add()).body).toEqual(body);
    expect((await as(body.token)("GET /v1/me")).body.name).toBe("ada");

    const { dataDir } = cluster.server;
    const files = readdirSync(dataDir).filter((name) => statSync(join(dataDir, name)).isFile());
    const stored = files.filter((name) => !name.endsWith(".token")).map((name) => readFileSync(join(dataDir, name)));
    const everything = Buffer.concat(stored).toString("latin1") + cluster.server.log();
    expect(everything).toContain(sha256(body.token));
    for (const token of [body.token, cluster.adminToken, cluster.server.token("join")]) {
      expect(everything).not.toContain(parseToken(token)!.secret);
    }
    for (const name of [".", ...files]) expect(statSync(join(dataDir, name)).mode & 0o077, name).toBe(0);
  });

  test("one who replaces their own token and loses the reply gets it again, but only with the same key", async () => {
    const { token } = await cluster.addUser("bo");
    const replace = (key: string) => as(token)("POST /v1/users/bo/token", {}, { "idempotency-key": key });
    const { body } = await replace("one");
    expect((await as(token)("GET /v1/me")).status).toBe(401);
    expect((await replace("one")).body).toEqual(body);
    expect((await replace("two")).status).toBe(401);
    expect((await as(body.token)("GET /v1/me")).body.name).toBe("bo");
  });

  test("a session obtains no token, not even the one that it rotates", async () => {
    const own = await ownCluster();
    const session = caller(
      own.server.url,
      (await caller(own.server.url, own.adminToken)("POST /v1/sessions")).body.token,
    );
    expect(await session("POST /v1/users/admin/token")).toMatchObject({
      status: 403,
      message: expect.stringContaining("a session cannot"),
    });
    const before = own.server.token("join");
    expect((await session("POST /v1/tokens/join/rotate")).body).toEqual({ kind: "join" });
    expect(own.server.token("join")).not.toBe(before);
  });
});

describe("users", () => {
  test("stop following once they are removed", async () => {
    const follower = gather((await cluster.addUser("leaver")).followEvents({ after: 0 }));
    await until(() => follower.seen.length > 0);
    await cluster.admin.removeUser("leaver");
    await expect(follower.done).rejects.toThrow("the user leaver has been removed");
  });

  test("see that others' jobs exist, and nothing of what is inside them", async () => {
    const [owner, other] = [await cluster.addUser("owner"), await cluster.addUser("other")];
    const agent = await scriptedAgent(cluster, "inside");
    const spec = { command: ["true"], items: ["secret item"], env: { KEY: "secret value" }, on: { node: "inside" } };
    const id = await submit(owner, spec);
    const call = as(other.token);
    expect((await call("POST /v1/jobs/cancel", { jobs: [id] })).status).toBe(403);
    const { attempt } = await agent.order("start");
    agent.exit(attempt, {
      ending: "unstartable",
      exitCode: 127,
      message: "secret path",
      stdout: inline("secret text"),
    });
    expect(await outcome(other, id)).toBe("failed");

    for (const path of ["spec", "follow?output=true"])
      expect((await call(`GET /v1/jobs/${id}/${path}`)).status).toBe(403);
    for (const path of ["jobs", "events", ...["", "/tasks", "/why", "/follow"].map((part) => `jobs/${id}${part}`)]) {
      expect(await call(`GET /v1/${path}`), path).toMatchObject({
        status: 200,
        text: expect.not.stringContaining("secret"),
      });
    }
    for (const insider of [owner, cluster.admin]) {
      expect((await insider.spec(id)).env).toEqual(spec.env);
      expect(await insider.tasks(id)).toMatchObject([{ item: "secret item", attempts: [{ message: "secret path" }] }]);
      expect(decoded(await gather(insider.follow(id, { output: true })).done)).toBe("secret text");
    }
    expect(cluster.server.log()).not.toContain("secret");
  });

  test("see the names of secrets in events only if they set them, and not under a name that was another's", async () => {
    const lastSet = async (reader: Berth) => (await eventsOf(reader, "secret.set")).at(-1);
    const first = await cluster.addUser("reused");
    await first.setSecret("vault", "value");
    for (const insider of [first, cluster.admin]) expect(await lastSet(insider)).toMatchObject({ name: "vault" });
    await cluster.admin.removeUser("reused");
    const second = await cluster.addUser("reused");
    expect(await lastSet(second)).toMatchObject({ name: null, message: "reused set a secret" });
    await second.setSecret("own", "value");
    expect(await lastSet(second)).toMatchObject({ name: "own" });
  });

  test("are added under a used name with a warning about its Unix account", async () => {
    expect(await cluster.berth("user", "add", "twice")).toMatchObject({ code: 0, stderr: "" });
    await cluster.admin.removeUser("twice");
    const warning = expect.stringMatching(/removed user.*Unix account twice.*--unix-user/s);
    expect(await cluster.berth("user", "add", "twice")).toMatchObject({ code: 0, stderr: warning });
  });

  test("find in events neither the queues' lists, nor the list of users, nor the nodes' credentials", async () => {
    const own = await ownCluster();
    const reader = await own.addUser("reader");
    await own.addUser("hidden_user", { admin: true });
    await own.admin.changeUser("hidden_user", { disabled: true });
    await own.admin.applyQueues({ root: { name: "root", submit: { users: ["hidden_member"] } } });
    await own.admin.removeNode((await scriptedAgent(own, "gone")).name);
    const hidden = /hidden_user|hidden_member|"credential"|"revoked"/g;
    const found = async (user: Berth) => new Set(JSON.stringify(await user.events()).match(hidden));
    expect([(await found(own.admin)).size, await found(reader)]).toEqual([4, new Set()]);
    expect((await eventsOf(reader, "user.added")).map(({ message }) => message)).toEqual([
      "admin added user reader",
      "admin added a user",
    ]);
  });

  test("cannot do what is for administrators", async () => {
    const call = as((await cluster.addUser("plain")).token);
    const tries: [string, object?][] = [
      ["GET /v1/users"],
      ["GET /v1/audit"],
      ["GET /v1/backup"],
      ["POST /v1/users", { name: "friend" }],
      ["PATCH /v1/users/plain", { admin: true }],
      ["POST /v1/users/admin/token"],
      ["DELETE /v1/users/admin"],
      ["PUT /v1/queues", { root: { name: "root" } }],
      ["POST /v1/nodes/inside/drain"],
    ];
    for (const [line, body] of tries) expect((await call(line, body)).status, line).toBe(403);
  });
});

describe("agents", () => {
  test("need the join token", async () => {
    for (const [token, status] of [
      ["nonsense", 401],
      [cluster.adminToken, 403],
      [cluster.server.token("bridge"), 403],
    ] as const) {
      await expect(new ScriptedAgent(cluster.server.url, token, "n").hello()).rejects.toThrow(`response: ${status}`);
    }
  });

  test("are told for good of another protocol, or of a malformed hello", async () => {
    const greet = (changes: object) =>
      new ScriptedAgent(cluster.server.url, cluster.server.token("join"), "n").hello(changes);
    const refused = (message: RegExp) => ({ type: "refused", final: true, message: expect.stringMatching(message) });
    expect(await greet({ protocol: 99, info: "changed" })).toEqual(refused(/protocol 99/));
    expect(await greet({ name: "a\u001b[2J" })).toEqual(refused(/name: must be/));
  });

  test("upload, stream and report only as the node whose secret they hold", async () => {
    const [mine, theirs] = [await scriptedAgent(cluster, "mine"), await scriptedAgent(cluster, "theirs")];
    const put = `PUT /v1/agent/blobs/${sha256("bytes")}`;
    expect((await theirs.upload(put, "bytes", { ...theirs.headers, "berth-node": "mine" })).status).toBe(403);
    expect((await mine.upload(put, "other bytes")).status).toBe(400);
    expect((await mine.upload(put, "bytes")).status).toBe(204);

    const id = await submit(cluster.admin, { command: ["true"], on: { node: "mine" } });
    const follower = gather(cluster.admin.follow(id, { output: true }));
    const { token, attempt } = await mine.order("stream", ({ stream }) => stream === "stdout");
    expect((await theirs.upload(`POST /v1/agent/streams/${token}`, "forged")).status).toBe(404);
    theirs.exit(attempt, { exitCode: 9, stdout: inline("forged") });
    theirs.send({ type: "ping", sentAt: 1 });
    await until(() => theirs.received.some(({ type }) => type === "pong"));

    mine.exitWith(attempt, { part: "stdout" }, { bytes: 5, blob: sha256("bytes") });
    expect(decoded(await follower.done)).toBe("bytes");
    expect(await outcome(cluster.admin, id)).toBe("succeeded");
  });
});

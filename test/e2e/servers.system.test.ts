import { execFileSync } from "node:child_process";
import { describe, expect } from "vitest";
import { peak } from "../support/evidence.ts";
import { needs } from "../support/needs.ts";
import { INSTALL_SEAWEEDFS, startS3 } from "../support/s3.ts";
import {
  attemptStates,
  eventsOf,
  expectClearError,
  expectIdle,
  needsPostgres,
  outcome,
  outputOf,
  range,
  reaches,
  story,
  submit,
  usePostgres,
} from "../support/stories.ts";
import { until } from "../support/until.ts";

/** Too long to travel with an exit report. */
const LONG_OUTPUT = { command: ["seq", "100000"], text: execFileSync("seq", ["100000"], { encoding: "utf8" }) };

describe.runIf(needsPostgres())("several servers on PostgreSQL", () => {
  const postgres = usePostgres();
  const onPostgres = (plan: object) => async () => ({ database: await postgres().createDatabase(), ...plan });

  story("any of three that start together takes agents and followers", onPostgres({ servers: 3 }), async (c) => {
    await Promise.all(c.servers.map((server) => c.addAgent(`via-${server.name}`, { server: server.url, cpus: 1 })));
    const roles = await Promise.all(c.servers.map((server) => server.role()));
    expect(roles.sort()).toEqual(["leader", "standby", "standby"]);

    const command = c.evidence.command("echo early; wait_for seen; seq 100000");
    const job = await submit(c.admin, { command, array: "1-3" });
    const followers = c.servers.map((server, position) =>
      c.launch(["logs", "-f", String(job), "--task", String(position + 1)], { env: { BERTH_SERVER: server.url } }),
    );
    await until(() => followers.every(({ seen }) => seen.stdout === "early\n"));
    c.evidence.open("seen");

    for (const { done } of followers)
      expect(await done).toMatchObject({ code: 0, stdout: `early\n${LONG_OUTPUT.text}` });
    expect(new Set(c.evidence.runs().map((run) => run.node)).size).toBe(3);
  });

  story("secrets work whichever server leads", onPostgres({ servers: 2, agents: { n1: {} } }), async (c) => {
    const first = await c.leader();
    await c.admin.setSecret("FIRST", "one");
    await first.stop();
    await c.admin.setSecret("SECOND", "two");
    const secretEnv = { A: [{ secret: "FIRST" }], B: [{ secret: "SECOND" }] };
    const job = await submit(c.admin, { command: ["sh", "-c", "echo $A $B"], secretEnv });
    expect((await outputOf(c.admin, job)).get(0)?.stdout).toBe("one two\n");
  });

  // The nodes' timeout is shorter than the lease, so a new leader that counted from before its time would lose them.
  const failovers = { servers: 2, lease: "5s", nodeTimeout: "4s", agents: { n1: { cpus: 4 }, n2: { cpus: 4 } } };
  for (const fault of ["kill", "pause"] as const) {
    story(`${fault} the leader: no node, task or line of output is lost`, onPostgres(failovers), async (c) => {
      const follower = c.launch(["run", "--", ...c.evidence.command("echo before; wait_for over; echo after")]);
      await until(() => follower.seen.stdout === "before\n");
      const command = c.evidence.command("(( BERTH_TASK_INDEX < 290 )) || wait_for over");
      const job = await submit(c.admin, { command, array: "1-300" });
      await c.evidence.started(job, 50);

      const old = await c.leader();
      await old[fault]();
      await c.leader(c.servers.filter((server) => server !== old));
      c.evidence.open("over");
      expect(await outcome(c.admin, job)).toBe("succeeded");
      expect(await follower.done).toMatchObject({ code: 0, stdout: "before\nafter\n" });

      await (fault === "kill" ? old.start() : old.resume());
      await until(async () => (await old.role()) === "standby");
      const throughOld = c.client({ server: old.url });
      expect(await outcome(throughOld, await submit(throughOld, { command: ["true"] }))).toBe("succeeded");
      const runs = c.evidence.runs(job);
      expect(runs.map((run) => run.index).sort((a, b) => a - b)).toEqual(range(1, 300));
      for (const node of ["n1", "n2"]) {
        expect(peak(c.evidence.runs().filter((run) => run.node === node))).toBeLessThanOrEqual(4);
      }
      expect(await eventsOf(c.admin, "node.lost")).toEqual([]);
      await expectIdle(c);
    });
  }

  const outage = { servers: 2, lease: "3s", nodeTimeout: "5s", agents: { n1: {} } };
  story("while the database is away writes are refused and tasks run on", onPostgres(outage), async (c) => {
    const running = await submit(c.admin, { command: c.evidence.command("wait_for away; echo kept") });
    const queued = await submit(c.admin, { command: c.evidence.command(), after: [running] });
    await c.evidence.started(running);

    await postgres().halt("immediate");
    try {
      expectClearError(await c.berth("submit", "--name", "refused", "--", "true"), 1, /database/i);
      c.evidence.open("away");
      await until(() => c.evidence.runs(running)[0]?.endMs);
    } finally {
      await postgres().start();
    }

    expect(await outcome(c.admin, queued)).toBe("succeeded");
    expect(await attemptStates(c.admin, running)).toEqual(["succeeded"]);
    expect((await outputOf(c.admin, running)).get(0)?.stdout).toBe("kept\n");
    expect(await c.admin.jobs({ name: "refused" })).toEqual([]);
    expect(await eventsOf(c.admin, "node.lost")).toEqual([]);
  });

  story("a database that stops answering is an error too, and not a hang", { servers: 0 }, async (c) => {
    const link = await c.relay(postgres().port);
    const database = new URL(await postgres().createDatabase());
    database.port = String(link.port);
    await c.start({ ...outage, database: database.href });
    const running = await submit(c.admin, { command: c.evidence.held("away") });
    await c.evidence.started(running);

    link.stall();
    expectClearError(await c.berth("submit", "--name", "unsure", "--", "true"), 1, /database/i);
    c.evidence.open("away");
    await until(() => c.evidence.runs(running)[0]?.endMs);
    link.mend();

    expect(await outcome(c.admin, running)).toBe("succeeded");
    expect(await attemptStates(c.admin, running)).toEqual(["succeeded"]);
    expect((await c.admin.jobs({ name: "unsure" })).length).toBeLessThanOrEqual(1);
    expect(await eventsOf(c.admin, "node.lost")).toEqual([]);
  });

  story("a backup from SQLite is restored into PostgreSQL", { agents: { n1: {} } }, async (c) => {
    const ada = await c.addUser("ada");
    const done = await submit(ada, { command: LONG_OUTPUT.command });
    const ended = await ada.wait(done);
    const waiting = await submit(ada, { command: c.evidence.command(), cpus: 4 });
    const backup = c.sandbox.path("cluster.backup");
    expect(await c.berth("backup", backup)).toMatchObject({ code: 0 });
    await c.server.stop();

    const target = { database: await postgres().createDatabase(), blobs: c.sandbox.path("blobs") };
    const flags = ["--data-dir", c.sandbox.path("grown"), "--database", target.database, "--blobs", target.blobs];
    expect(await c.sandbox.run(["restore", backup, ...flags])).toMatchObject({ code: 0 });
    Object.assign(c.server.options, target, { dataDir: c.sandbox.path("grown") });
    await c.server.start();

    expect(await ada.job(done)).toMatchObject(ended);
    expect((await outputOf(ada, done)).get(0)?.stdout).toBe(LONG_OUTPUT.text);
    await reaches(ada, waiting, "suspended");
    await c.addAgent("large", { cpus: 4 });
    await ada.resume(waiting);
    expect(await outcome(ada, waiting)).toBe("succeeded");
    expect(await submit(ada, { command: ["true"] })).toBeGreaterThan(waiting);
  });

  describe.runIf(needs("weed", INSTALL_SEAWEEDFS))("with no shared disk", () => {
    story("long output in S3 outlives its node and the server that took it", { servers: 0 }, async (c) => {
      const s3 = await startS3();
      c.defer(() => s3.stop());
      const database = await postgres().createDatabase();
      await c.start({
        servers: 2,
        lease: "3s",
        database,
        blobs: `${s3.bucket}/blobs`,
        env: s3.env,
        agents: { n1: {} },
      });
      const job = await submit(c.admin, { command: LONG_OUTPUT.command });
      expect(await outcome(c.admin, job)).toBe("succeeded");

      await c.agent("n1").killNode();
      await (await c.leader()).kill();
      await c.leader();

      expect(await c.berth("logs", String(job))).toMatchObject({ code: 0, stdout: LONG_OUTPUT.text });
    });
  });
});

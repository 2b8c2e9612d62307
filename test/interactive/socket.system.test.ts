import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Berth } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { needsPostgres, outcome, submit, usePostgres } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { execute, running, sh } from "./support.ts";

describe.runIf(needsPostgres() && needsPodman()).concurrent("through a standby server", () => {
  const postgres = usePostgres();
  const c = new TestCluster();
  let podman: TestPodman;
  let ann: Berth;
  beforeAll(async () => {
    podman = new TestPodman();
    await c.start({ servers: 2, database: await postgres().createDatabase(), lease: "30s" });
    const leader = await c.leader();
    const server = c.servers.find((each) => each !== leader)!.url;
    const label = ["pool=steady"];
    await c.addAgents({ n1: { server, label, env: podman.env }, n2: { server, label }, n3: { server } });
    ann = c.client({ server, token: (await c.addUser("ann")).token });
  });
  afterAll(async () => {
    await c.destroy();
    podman.destroy();
  });
  const on = { pool: "steady" };

  test("a gang's first rank enters an idle one through its own socket", async () => {
    const out = c.sandbox.path("ranks");
    const command = sh(`"$BERTH_COMMAND" exec --task 1 $BERTH_JOB_ID -- sh -c 'echo $BERTH_RANK' >${out} 2>&1`);
    const groups = [
      { nodes: 1, cpus: 0.01, command },
      { nodes: 1, cpus: 0.01, idle: true },
    ];
    const job = await submit(ann, { groups, on, stopWhen: "master-done" });
    expect([await outcome(ann, job), readFileSync(out, "utf8")]).toEqual(["succeeded", "1\n"]);
  });

  test("the program that SSH hosts get serves a task too", async () => {
    const job = await running(ann, { on });
    const script = '"$(dirname "$BERTH_COMMAND")/../host/bin/berth" exec $BERTH_JOB_ID -- echo inside';
    expect(await execute(ann, job, script)).toMatchObject({ stdout: "inside\n", exitCode: 0 });
  });

  test("the socket has the owner's rights, gives out no token, and serves no other process", async () => {
    const job = await running(ann, { on });
    const berth = (words: string) => execute(ann, job, `"$BERTH_COMMAND" ${words}`);
    expect(await berth("run --cpus 0.01 --on pool=steady --name inner -- echo hello")).toMatchObject({
      stdout: "hello\n",
    });
    expect((await ann.job("inner")).user).toBe("ann");
    expect((await berth("user list")).stderr).toContain("only an administrator");
    expect((await berth("user token ann")).stderr).toContain("a task's socket cannot obtain a token");

    const call = `require("http").get({ socketPath: "\\0" + process.env.BERTH_SOCKET.slice(1), path: "/v1/me" }, (r) => console.log(r.resume().statusCode))`;
    const statusAs = async (uid: number) =>
      (await execute(ann, job, "", { command: [process.execPath, "-e", `process.setuid(${uid}); ${call}`] })).stdout;
    expect(await Promise.all([statusAs(0), statusAs(65_534)])).toEqual(["200\n", "403\n"]);

    const socket = (await execute(ann, job, 'printf %s "$BERTH_SOCKET"')).stdout;
    const outsider = new Berth({ server: "http://localhost", token: "none", socket });
    await expect(outsider.me()).rejects.toThrow("serves only the processes of a running task");
  });

  test("the socket and piped input outlast their agent", async () => {
    const task = 'read -r a; touch half; read -r b; "$BERTH_COMMAND" show $BERTH_JOB_ID >/dev/null && echo $a$b$(cat)';
    const run = [process.execPath, c.sandbox.program, "run", "--on", "hostname=n3", "--", ...sh(task)];
    const script = '(echo 1; until [ -e gate ]; do sleep 0.05; done; echo 2; echo 3) | "$@"';
    const env = { BERTH_SERVER: c.urls, BERTH_TOKEN: c.adminToken };
    const { done } = c.sandbox.spawn("sh", ["-c", script, "sh", ...run], { env });
    await until(() => existsSync(c.sandbox.path("half")));
    await c.agent("n3").kill();
    c.sandbox.write("gate", "");
    await c.agent("n3").start();
    expect(await done).toMatchObject({ code: 0, stdout: "123\n" });
  });

  test("a process joins a container, gets signals there, and goes with its client", async () => {
    const command = sh("touch /mark; exec sleep 1000");
    const job = await running(ann, { command, container: { image: IMAGE }, env: { A: "a" }, stopGraceMs: 50 });
    const script = 'until [ -e /mark ]; do sleep 0.05; done; echo "$A$B $PWD"; exit 3';
    expect(await execute(ann, job, script, { env: { B: "b" }, cwd: "/bin" })).toMatchObject({
      stdout: "ab /bin\n",
      exitCode: 3,
    });
    const terminal = { rows: 11, columns: 77 };
    const size = "until [ \"$(stty size 2>&1)\" = '11 77' ]; do sleep 0.05; done; tty";
    expect((await execute(ann, job, size, { terminal })).stdout).toContain("/dev/pts/");

    const signalled = await ann.exec(job, { command: ["sleep", "2000"] });
    signalled.signal("SIGUSR1");
    expect((await signalled.exited).exitCode).toBe(138);

    const left = await ann.exec(job, { command: sh("trap '' TERM; echo; sleep 3000") });
    await until(() => left.stdout.readableLength > 0);
    left.close();
    await until(async () => !(await execute(ann, job, "ps")).stdout.includes("sleep 3000"));

    const { place } = left;
    const name = podman.containers().find((each) => each.endsWith(`-${place.attempt}`))!;
    const files = podman.run(
      "inspect",
      '--format={{range .Mounts}}{{if eq .Destination "/berth"}}{{.Source}}{{end}}{{end}}',
      name,
    );
    const inside = new Berth({ server: "http://localhost", token: "none", socket: `${files}/socket` });
    expect((await inside.me()).name).toBe("ann");
    await ann.cancel(job);
    expect([await outcome(ann, job), existsSync(`${files}/socket`)]).toEqual(["cancelled", false]);
  });

  test.each([
    ["input", {}, "exit $(cat)"],
    ["a terminal", { terminal: { rows: 24, columns: 80 } }, "read -r code; [ -t 0 ] && exit $code"],
  ])("a container's own program takes %s", async (_, stdin, script) => {
    const job = await running(ann, { command: sh(script), container: { image: IMAGE }, stdin });
    const process = await ann.attach(job);
    process.stdin.end("6\n");
    expect((await process.exited).exitCode).toBe(6);
  });
});

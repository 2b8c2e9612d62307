import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { needsRoot } from "../support/needs.ts";
import { isAlive } from "../support/pids.ts";
import { freePort } from "../support/ports.ts";
import { outcome, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { execute, running, sh } from "./support.ts";

const c = new TestCluster();
beforeAll(() => c.start({ agents: { n1: {}, n2: { env: { BERTH_AGENT_SPAWNER: "child_process" } } } }));
afterAll(() => c.destroy());

async function started(job: number, script: string, stdin = false) {
  const process = await c.admin.exec(job, { command: sh(script), stdin });
  const [first] = await once(process.stdout, "data");
  return { process, pid: Number(first) };
}

describe.concurrent.each(["n1", "n2"])("a further process on %s", (hostname) => {
  const on = { hostname };

  test("has the attempt's variables and directory, unless told otherwise, and its own streams and code", async () => {
    const job = await running(c.admin, { on, env: { A: "a", B: "b" }, cwd: c.sandbox.dir });
    const script = 'echo "$A$B $BERTH_JOB_ID $PWD"; cat; echo oops >&2; exit 3';
    expect(await execute(c.admin, job, script)).toEqual({
      stdout: `ab ${job} ${c.sandbox.dir}\n`,
      stderr: "oops\n",
      exitCode: 3,
      message: null,
    });
    expect((await execute(c.admin, job, script, { env: { B: "'x" }, cwd: "/" })).stdout).toBe(`a'x ${job} /\n`);
    expect(await execute(c.admin, job, "", { command: ["no-such"] })).toMatchObject({
      exitCode: 127,
      message: expect.stringContaining('"no-such" was not found'),
    });
  });

  test("gets a signal although its input is full, and ends when its client leaves", async () => {
    const job = await running(c.admin, { on, stopGraceMs: 50 });
    const deaf = await started(job, "echo $$; exec sleep 1000", true);
    deaf.process.stdin.write(Buffer.alloc(4 * 2 ** 20));
    deaf.process.signal("SIGUSR1");
    expect((await deaf.process.exited).exitCode).toBe(138);

    const { process, pid } = await started(job, "trap '' TERM; sleep 1000 & echo $!; wait");
    process.close();
    await until(() => !isAlive(pid));
    expect((await c.admin.job(job)).state).toBe("running");
  });

  test("is gone before its attempt has ended, and shares the grace of a stop", async () => {
    const gate = c.sandbox.path(`gate-${hostname}`);
    const short = await running(c.admin, { on, command: sh(`until [ -e ${gate} ]; do sleep 0.05; done`) });
    const { process, pid } = await started(short, "setsid sleep 1000 & echo $!; wait");
    c.sandbox.write(`gate-${hostname}`, "");
    expect([await outcome(c.admin, short), isAlive(pid)]).toEqual(["succeeded", false]);
    expect((await process.exited).exitCode).toBe(137);

    const stopped = await running(c.admin, { on, stopGraceMs: 600_000 });
    const tidy = await started(stopped, "trap 'read -r code; exit $code' TERM; echo $$; sleep 1000 & wait", true);
    await c.admin.cancel(stopped);
    tidy.process.stdin.end("5\n");
    expect((await tidy.process.exited).exitCode).toBe(5);
  });
});

describe.concurrent("berth exec", () => {
  test("passes bytes both ways, and a writer waits for its reader", async () => {
    const job = await running(c.admin);
    const done = c.sandbox.path("written");
    const flood = await c.admin.exec(job, { command: sh(`head -c 100000000 /dev/zero; touch ${done}`) });
    const input = randomBytes(3 * 2 ** 20);
    const copy = await c.admin.exec(job, { command: ["cat"], stdin: true });
    copy.stdin.end(input);
    expect(Buffer.concat(await copy.stdout.toArray()).equals(input)).toBe(true);
    expect(existsSync(done)).toBe(false);
    let bytes = 0;
    for await (const chunk of flood.stdout) bytes += chunk.length;
    expect(bytes).toBe(100_000_000);
    const run = c.launch(["exec", "-i", String(job), "--", "sh", "-c", "rev; exit 4"], { input: "abc\n" });
    expect(await run.done).toEqual({ code: 4, stdout: "cba\n", stderr: "" });
  });

  test.runIf(needsRoot("to use other accounts"))("shares the account, cgroup and private /tmp", async () => {
    const other = await c.addUser("guest", { unixUser: "nobody" });
    const facts = "id -un; grep -a berth- /proc/self/cgroup";
    const command = sh(`(${facts}) >/tmp/draft; mv /tmp/draft /tmp/facts; exec sleep 1000`);
    const job = await running(other, { command, memory: 2 ** 26, privateTmp: true });
    const { stdout } = await execute(other, job, `until cat /tmp/facts; do sleep 0.05; done; echo =; ${facts}`);
    const [own, guests] = stdout.split("=\n");
    expect([guests, own?.startsWith("nobody\n")]).toEqual([own, true]);
  });

  test("is refused, like berth forward, to all but the owner, and where nothing runs", async () => {
    const [ann, bob] = await Promise.all([c.addUser("ann"), c.addUser("bob")]);
    const job = await running(ann);
    for (const client of [bob, c.admin]) {
      await expect(client.exec(job, { command: ["true"] })).rejects.toMatchObject({ code: "forbidden" });
      await expect(client.dial(job, c.server.port)).rejects.toMatchObject({ code: "forbidden" });
      await expect(client.attach(job)).rejects.toMatchObject({ code: "forbidden" });
    }
    for (const args of [
      ["exec", `${job}`, "--", "true"],
      ["forward", `${job}`, `0:${c.server.port}`],
    ]) {
      const { code, stderr } = await c.launch(args, { env: { BERTH_TOKEN: bob.token } }).done;
      expect([code, stderr]).toEqual([1, expect.stringContaining("is ann's, and only they may")]);
    }
    await expect(ann.exec(job, { command: ["true"], task: 1 })).rejects.toThrow(`task 1 of job ${job} is not running`);
    await expect(ann.attach(job)).rejects.toThrow("takes no input");
  });
});

describe.concurrent("piped input", () => {
  const run = (...command: string[]) => ["run", "--cpus", "0.01", "--", ...command];

  test("reaches a single task unchanged, and an idle pipe holds nothing up", async () => {
    const input = randomBytes(3 * 2 ** 20);
    const file = c.sandbox.write("input", input);
    const env = { BERTH_SERVER: c.urls, BERTH_TOKEN: c.adminToken };
    const piped = (script: string, args: string[]) =>
      c.sandbox.spawn("bash", ["-c", script, file, process.execPath, c.sandbox.program, ...args], { env }).done;
    const [sum, idle] = await Promise.all([
      piped('cat "$0" | "$@"', run("sha256sum")),
      piped('mkfifo "$0.idle"; "$@" <>"$0.idle"', run("echo", "done")),
    ]);
    expect(sum).toEqual({ code: 0, stdout: `${createHash("sha256").update(input).digest("hex")}  -\n`, stderr: "" });
    expect(idle).toEqual({ code: 0, stdout: "done\n", stderr: "" });
  });

  test("that is cut short fails the task", async () => {
    const seen = c.sandbox.path("seen");
    const command = sh(`read -r line; touch ${seen}; cat`);
    const job = await running(c.admin, { command, stdin: { patienceMs: 3_000 } });
    const sender = await c.admin.attach(job);
    sender.stdin.write("half\n");
    await until(() => existsSync(seen));
    sender.close();
    expect(await outcome(c.admin, job)).toBe("failed");
    expect((await c.admin.job(job)).tasks[0]?.attempts[0]?.message).toContain("its input was cut short");
  });
});

describe.concurrent("forwarding", () => {
  const server = (port: number) =>
    `http.createServer((_, r) => r.end(process.env.BERTH_JOB_ID)).listen(${port}, "127.0.0.1")`;
  const page = async (printed: () => string) => {
    const [address] = await until(() => /127\.0\.0\.1:\d+/.exec(printed()));
    return until(async () => (await fetch(`http://${address}/`)).text());
  };

  test("berth forward fetches a page, and ends with the job", async () => {
    const port = await freePort();
    const job = await running(c.admin, { command: [process.execPath, "-e", server(port)] });
    const forward = c.launch(["forward", String(job), `0:${port}`]);
    expect(await page(() => forward.seen.stdout)).toBe(String(job));

    const halfClosed = await c.admin.dial(job, port);
    expect(await text(halfClosed.end("GET / HTTP/1.0\r\n\r\n"))).toMatch(/^HTTP\/1.1 200/);
    await expect(c.admin.dial(job, await freePort())).rejects.toThrow(/cannot connect to it: port \d+/);
    await c.admin.cancel(job);
    expect((await forward.done).code).toBe(0);
  });

  test("so do a file's ports under berth run", async () => {
    const port = await freePort();
    const commands = [`${process.execPath} -e '${server(port)}'`];
    const file = { type: "task", name: "board", commands, ports: [`*:${port}`], resources: { cpu: 1 } };
    const run = c.launch(["run", "--cpus", "0.01", "-f", c.sandbox.write("board.json", JSON.stringify(file))]);
    expect(await page(() => run.seen.stderr)).toBe(String((await c.admin.job("board")).id));
    run.child.kill("SIGINT");
    expect((await run.done).code).toBe(130);
  });
});

test("idle ranks need a first rank that ends them", async () => {
  const groups = [
    { nodes: 1, command: ["true"] },
    { nodes: 1, idle: true },
  ];
  await expect(submit(c.admin, { groups })).rejects.toThrow("they need master-done");
});

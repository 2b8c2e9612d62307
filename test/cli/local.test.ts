import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { localPaths, readDaemons } from "../../src/cli/local/state.ts";
import { isAlive, processesOf, signal } from "../support/pids.ts";
import { expectClearError } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { jsonOf, newSandbox, shell, stdoutOf } from "./shared.ts";

function laptop() {
  const sandbox = newSandbox();
  const paths = localPaths(sandbox.env);
  const berth = (line: string, ...more: string[]) => sandbox.run([...line.split(" "), ...more]);
  async function crash(daemon: "server" | "agent") {
    const { pid } = readDaemons(paths)[daemon]!;
    signal(pid, "SIGKILL");
    await until(() => !isAlive(pid));
  }
  return { sandbox, paths, berth, crash };
}

test("first runs at once start one private cluster; down leaves no process and loses no record", async () => {
  const { sandbox, paths, berth } = laptop();
  expectClearError(await berth("ps"), 3, /no cluster yet.*berth up/);
  expect(existsSync(paths.home)).toBe(false);

  const runs = await Promise.all(["a", "b", "c", "d"].map((word) => berth(`run echo ${word}`)));
  expect(runs.map(({ code, stdout }) => `${code} ${stdout}`)).toEqual(["0 a\n", "0 b\n", "0 c\n", "0 d\n"]);
  expect(runs.filter(({ stderr }) => stderr.includes("started a local cluster"))).toHaveLength(1);
  expect(processesOf(sandbox.dir).filter(({ command }) => / (server|agent) --/.test(command))).toHaveLength(2);
  for (const name of [".", ...readdirSync(paths.home)]) expect(statSync(join(paths.home, name)).mode & 0o77).toBe(0);

  const follower = sandbox.launch(["run", "sh", "-c", "trap '' TERM; setsid sleep 600 & echo started; sleep 600"]);
  await until(() => follower.seen.stdout);
  await stdoutOf(berth("down"));
  expectClearError(await follower.done, 3, /berth up/);
  expect(processesOf(sandbox.dir)).toEqual([]);
  expectClearError(await berth("ps"), 3, /is down; run `berth up`/);
  expect(await jsonOf(berth("down --json"))).toEqual({ stopped: false });

  await stdoutOf(berth("up"));
  expect(await jsonOf(berth("ps --state succeeded --json"))).toHaveLength(4);
  await until(async () => (await jsonOf(berth("show 5 --json"))).tasks[0].attempts.length === 2);
});

test("a crashed daemon is restarted, by a follower too, and its task runs on", async () => {
  const { sandbox, berth, crash } = laptop();
  const follower = sandbox.launch(["run", "sh", "-c", "echo once; until [ -e go ]; do sleep 0.05; done; exit 7"]);
  await until(() => follower.seen.stdout);
  await crash("agent");
  expect(await jsonOf(berth("nodes --json"))).toMatchObject([{ name: "local", attempts: 1 }]);
  await crash("server");
  sandbox.write("go", "");
  expect(await follower.done).toMatchObject({ code: 7, stdout: "once\n" });
});

test("the local node comes back after its removal, and after the loss of its credential", async () => {
  const { paths, berth, crash } = laptop();
  await stdoutOf(berth("up"));
  const { agent } = readDaemons(paths);
  await stdoutOf(berth("node remove local"));
  await until(() => !isAlive(agent!.pid));
  expect(await stdoutOf(berth("run echo back"))).toBe("back\n");
  await crash("agent");
  rmSync(paths.nodeSecret);
  expect(await stdoutOf(berth("run echo again"))).toBe("again\n");
});

test("after a reboot, others may have the pids and the port; the capacity is remembered", async () => {
  const { sandbox, paths, berth } = laptop();
  await stdoutOf(berth("up --cpus 3 --memory 1G"));
  expect((await jsonOf(berth("up --cpus 5 --json"))).capacity).toMatchObject({ cpus: 5, memory: 2 ** 30 });
  await sandbox.killAll();

  const stranger = spawn("sleep", ["600"], { cwd: "/" });
  const squatter = createServer((socket) => socket.destroy());
  await once(squatter.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    stranger.kill();
    squatter.close();
  });
  const { server, agent } = readDaemons(paths);
  const url = `http://127.0.0.1:${(squatter.address() as AddressInfo).port}`;
  const stale = { server: { ...server, pid: stranger.pid }, agent: { ...agent, pid: stranger.pid }, url, ready: true };
  writeFileSync(paths.daemons, JSON.stringify(stale));
  expect(await jsonOf(berth("nodes --json"))).toMatchObject([{ capacity: { cpus: 5, memory: 2 ** 30 } }]);

  await sandbox.killAll();
  writeFileSync(paths.daemons, JSON.stringify(stale));
  await stdoutOf(berth("down"));
  expect(isAlive(stranger.pid!)).toBe(true);
});

test("a start that was interrupted is finished by the next command", async () => {
  const { sandbox, paths, berth } = laptop();
  const first = sandbox.launch(["up"]);
  await until(() => readDaemons(paths).server);
  first.child.kill("SIGKILL");
  expect(await stdoutOf(berth("run echo fine"))).toBe("fine\n");
  await stdoutOf(berth("down"));
  expect(processesOf(sandbox.dir)).toEqual([]);
});

test("the daemons keep none of the caller's descriptors or secrets, and a new token is kept", async () => {
  const { sandbox, paths, berth } = laptop();
  // This ends only when the last holder of its pipes has closed them.
  await stdoutOf(shell(sandbox, "$BERTH up 3>&1 200>&1", { BERTH_TOKEN: "secret", API_KEY: "secret" }));
  for (const { pid } of processesOf(sandbox.dir)) {
    expect(readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain("secret");
  }
  expect(await stdoutOf(berth("user token"))).toBe(readFileSync(paths.adminToken, "utf8"));
  await stdoutOf(berth("ps"));
  // A failed start is explained from these lines, so both must spell the level alike.
  for (const log of ["server.log", "agent.log"]) {
    expect(readFileSync(join(paths.home, log), "utf8")).toContain('"level":"info"');
  }
});

test("a failed start shows the daemon's own error, and leaves nothing running", async () => {
  const { sandbox, paths, berth } = laptop();
  const badAgent = await sandbox.run(["up"], { env: { BERTH_AGENT_MEMORY: "lots" } });
  expectClearError(badAgent, 1, /local agent did not start: .*"lots" is not a size/);
  expect(processesOf(sandbox.dir)).toEqual([]);

  const database = readdirSync(paths.server).find((name) => /\.(db|sqlite)$/.test(name))!;
  for (const suffix of ["-wal", "-shm"]) rmSync(join(paths.server, database + suffix), { force: true });
  writeFileSync(join(paths.server, database), "not a database".repeat(1000));
  expectClearError(await berth("run true"), 1, /local server did not start: .*damaged/);
  expect(processesOf(sandbox.dir)).toEqual([]);
});

test("a backup becomes the local cluster of another machine", async () => {
  const [old, fresh] = [laptop(), laptop()];
  await stdoutOf(old.berth("run echo kept"));
  await stdoutOf(old.berth("backup saved"));
  await stdoutOf(fresh.berth("restore", old.sandbox.path("saved")));
  expect(await fresh.berth("logs 1")).toMatchObject({ stdout: "kept\n", stderr: expect.not.stringMatching(/warning/) });
  expect(await stdoutOf(fresh.berth("run echo new"))).toBe("new\n");
});

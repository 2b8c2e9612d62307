import { readdirSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { expectClearError, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { jsonOf, stdoutOf, useCluster } from "./shared.ts";

const cluster = useCluster({ agents: { n1: { cpus: 4 } } });
const { sandbox } = cluster;
const berth = (line: string, ...more: string[]) => cluster.berth(...line.split(" "), ...more);

test("an empty list says what to type, on stderr", async () => {
  expect(await berth("ps -a")).toEqual({ code: 0, stdout: "", stderr: expect.stringContaining("berth run") });
  expect(await jsonOf(berth("ps --json"))).toEqual([]);
});

test("a user is added, logs in, renews the saved token, is changed and removed", async () => {
  const token = await stdoutOf(berth("user add ann --group a,b --group c"));
  await stdoutOf(sandbox.run(["login", cluster.urls], { input: token }));
  expect(statSync(`${sandbox.env.BERTH_HOME}/login.json`).mode & 0o777).toBe(0o600);
  expect(await stdoutOf(sandbox.run(["user", "token"]))).not.toBe(token);
  expect(await stdoutOf(sandbox.run(["nodes"]))).toMatch(/n1 +ready +0 +0\/4/);
  expectClearError(await sandbox.run(["nodes", "--server", "http://127.0.0.1:1"]), 2, /no token for/);
  expectClearError(await sandbox.run(["login", cluster.urls], { input: token }), 1, /token/);

  await stdoutOf(berth("user allow ann --nodes 2 --node-time 8h"));
  expect(await stdoutOf(berth("user list"))).toMatch(/ann +user +a,b,c +ann +2 nodes at once, 8h/);
  await stdoutOf(berth("user allow ann --none"));
  const changed = await jsonOf(berth("user change ann --no-group --unix-user other --json"));
  expect(changed).toEqual({
    name: "ann",
    admin: false,
    groups: [],
    unixUser: "other",
    allowance: null,
    disabled: false,
  });
  await stdoutOf(berth("user remove ann"));
  expectClearError(await sandbox.run(["ps"]), 1, /token/);
});

test("events are followed as a node is drained and undrained", async () => {
  const follower = cluster.launch(["events", "-f", "--json"]);
  await until(() => follower.seen.stdout);
  expect(await stdoutOf(berth("node drain n1"))).toBe("node n1 is drained\n");
  expect(await stdoutOf(berth("node undrain n1"))).toBe("node n1 is ready\n");
  await until(() => /node.undrained.*\n/.test(follower.seen.stdout));
  follower.child.kill();
  const events = (await follower.done).stdout.trim().split("\n");
  expect(events.slice(-2).map((line) => JSON.parse(line).type)).toEqual(["node.drained", "node.undrained"]);
});

test("a reservation is made in a time zone, changed, bound and cancelled", async () => {
  const year = new Date().getFullYear() + 1;
  const terms = `--start ${year}-01-05 --until ${year}-01-08 --time-zone Asia/Tokyo --duration 1h --nodes 1 --json`;
  const made = await jsonOf(berth(`reserve --name daily ${terms} --repeat`, "0 9 * * *"));
  expect(made).toMatchObject({ start: `${year}-01-05T00:00:00.000Z`, windows: 3, nodes: ["n1"] });
  const changed = await jsonOf(berth(`reservation change daily --until ${year}-01-10 --json`));
  expect(changed).toMatchObject({ windows: 5, repeat: { cron: "0 9 * * *", timeZone: "Asia/Tokyo" } });
  const clash = await berth(`reserve --name clash --start ${year}-01-05T00:30Z --duration 1h --hosts n1`);
  expectClearError(clash, 1, /daily/);

  const id = await submit(cluster.admin, { name: "bound", command: ["true"], startAt: `${year}-01-01T00:00:00Z` });
  expect(await jsonOf(berth("reservation bind daily bound --json"))).toMatchObject({ jobs: [id] });
  expect(await stdoutOf(berth("reservations"))).toMatch(/daily +waiting .* n1 +admin .*5 windows left/);
  expect(await jsonOf(berth(`reservation unbind daily ${id} --json`))).toMatchObject({ jobs: [] });
  await stdoutOf(berth("reservation cancel daily"));
  expect(await jsonOf(berth("reservations --json"))).toEqual([]);
});

test("cancel selects by a queue's short name, and refuses a queue that does not exist", async () => {
  const id = await submit(cluster.admin, { command: ["true"], on: { no: "node" } });
  expectClearError(await berth("cancel --queue defualt"), 1, /no queue defualt/);
  expect(await jsonOf(berth("cancel --queue default --json"))).toContainEqual(expect.objectContaining({ id }));
  expect(await jsonOf(berth("cancel --queue default --json"))).toEqual([]);
});

test("wait --json names the job that failed, on stderr", async () => {
  const id = await submit(cluster.admin, { command: ["false"] });
  const { code, stdout, stderr } = await berth(`wait ${id} --json`);
  expect([code, JSON.parse(stdout)]).toMatchObject([1, [{ id, state: "failed" }]]);
  expect(stderr).toMatch(/job \d+ \(false\) failed.*exit code 1\n +See its output/);
});

test("applications and usage are listed", async () => {
  await stdoutOf(berth("run --app survey true"));
  expect(await stdoutOf(berth("apps"))).toMatch(/survey +admin +1 +complet/);
  expect(await stdoutOf(berth("usage --from -1d"))).toMatch(/admin +root.default +2 /);
});

test("a backup is private, and a failed one leaves the last as it was", async () => {
  const path = sandbox.write("backups/latest", "old");
  const { token } = await cluster.addUser("bob");
  expectClearError(await cluster.launch(["backup", path], { env: { BERTH_TOKEN: token } }).done, 1, /administrator/);
  expect(statSync(path).size).toBe(3);
  const { bytes } = await jsonOf(berth("backup --json", path));
  expect(bytes).toBeGreaterThan(100);
  expect(statSync(path)).toMatchObject({ size: bytes, mode: 0o100600 });
  expect(readdirSync(sandbox.path("backups"))).toEqual(["latest"]);
  expectClearError(await berth("backup missing/file"), 2, /cannot write missing\/file: no such file/);
});

import { appendFileSync, cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Berth } from "../../../src/client/index.ts";
import { distDir } from "../../support/dist.ts";
import { signal } from "../../support/pids.ts";
import { makeKey } from "../../support/ssh/host.ts";
import { needsSshHosts, SERVER_ADDRESS, useSite } from "../../support/ssh/site.ts";
import { until } from "../../support/until.ts";
import { holdOn, runOn, stateOf } from "./tasks.ts";

const ODD_TEXT = `it's "$(touch ~/ran)" \`touch ~/ran\` 100% \\n; --x`;
const ODD_KEY = "keys/a key -oPort=1";
const OTHER_CRON_LINES = "# mine\n\n0 3 * * * backup\n";

/** One fleet, through its life. Each test goes on from the last. */
describe.runIf(needsSshHosts())("a fleet of SSH hosts", () => {
  const site = useSite({
    cron: { home: "o'brien at home" },
    user: { node: "none", boot: ["has-systemd", "may-linger"], home: "shared" },
    bare: { node: "too old", boot: ["has-systemd"], home: "shared" },
    system: { boot: ["has-systemd"], sshd: ["Port 2222", "AllowUsers root@10.1.0.10"] },
    locked: { sshd: ["DenyUsers ops"] },
    island: { gateway: false },
    foreign: { node: "none", programs: { uname: 'test "$1" = -s && echo Linux || echo s390x' } },
  });
  const host = (name: string) => site().host(name);
  const jump = { hostname: "cron", user: "ops", identity_file: ODD_KEY };
  const GOOD = ["cron", "user", "bare", { hostname: "system", port: 2222, user: "root", proxy_jump: jump, blocks: 2 }];
  const NAMES = ["cron", "user", "bare", "system"];
  const all = (outcome: string) => Object.fromEntries(NAMES.map((name) => [name, outcome]));
  const apply = (hosts: unknown[], env: object = {}, program = newest) =>
    site().applyFleet(
      { hosts, network: "10.9.0.0/16" },
      { env: { GREETING: ODD_TEXT, BERTH_LOG_LEVEL: "error", ...env } },
      { program },
    );
  const agentPids = () => NAMES.map((name) => host(name).agent()?.pid);
  let server: string;
  let admin: Berth;
  let laterProgram: string;
  let newest: string | undefined;

  beforeAll(async () => {
    server = await site().addServer(`${SERVER_ADDRESS}:7400`, "--node-timeout", "5m");
    admin = await site().client(server);
    site().sandbox.write(ODD_KEY, readFileSync(site().key));
    for (const each of site().hosts.values())
      await each.sh(`ip address add ${each.address.replace("10.1", "10.9")}/32 dev eth0`);
    await host("cron").sh('printf %s "$1" >/run/boot/ops.crontab; chown ops /run/boot/ops.crontab', OTHER_CRON_LINES);
    const later = mkdtempSync(`${distDir()}-later-`);
    cpSync(distDir(), later, { recursive: true });
    appendFileSync(join(later, "host/berth.js"), "// A later release.\n");
    laterProgram = join(later, "berth.js");
    return () => rmSync(later, { recursive: true });
  });

  test("each host joins or says why not, and none holds up the others", async () => {
    const closed = { hostname: host("locked").address, port: 2, name: "closed" };
    const { code, stderr, outcomes } = await apply([...GOOD, "locked", "island", "foreign", closed]);
    expect(outcomes, stderr).toEqual({
      ...all("joined"),
      locked: "login-refused",
      island: "server-unreachable",
      foreign: "set-up-failed",
      closed: "unreachable",
    });
    expect(code).toBe(1);
    expect(stderr).toMatch(/locked refuses the login: .*Permission denied/);
    expect(stderr).toMatch(
      /island accepts the login, but cannot reach the server \(https:\/\/10.2.0.1:7400: network is/,
    );
    expect(stderr).toMatch(/foreign needs Node 20.19 or later on its PATH: it is linux-s390x/);
    expect(stderr).toMatch(/closed cannot be reached over SSH: .*Connection refused/);
    expect(stderr.match(/\w+(?= can use neither systemd nor cron)/g)).toEqual(["bare"]);
    expect(stderr.match(/\w+(?=: copying Node)/g)?.sort()).toEqual(["bare", "user"]);
    expect(stderr).toContain("[8/8]");
    expect(host("island").daemons()).toEqual([]);

    const nodes = (await admin.nodes()).map(({ name, state, address, blocks }) => [
      name,
      state,
      address,
      blocks?.total,
    ]);
    expect(nodes.sort()).toEqual([
      ["bare", "ready", "10.9.0.12", undefined],
      ["cron", "ready", "10.9.0.10", undefined],
      ["system", "ready", "10.9.0.13", 2],
      ["user", "ready", "10.9.0.11", undefined],
    ]);
    for (const name of NAMES)
      expect(readFileSync(join(host(name).directory()!, "data/launcher.log"), "utf8")).toContain("posix_spawn");
  });

  test("the key stays on the head, and the token is in a private file and in no process", async () => {
    const secret = readFileSync(site().key, "utf8").split("\n")[3]!;
    const found = await site().head.sh('grep -rlF -e "$1" -e id_ed25519 server-* homes/*/.berth/nodes || true', secret);
    expect(found).toBe("");
    const file = join(host("cron").directory()!, "join.token");
    expect([statSync(file).mode & 0o777, statSync(dirname(file)).mode & 0o777]).toEqual([0o600, 0o700]);
    const token = readFileSync(file, "utf8");
    expect(host("cron").daemons()).toHaveLength(3);
    for (const { pid, command } of host("cron").daemons())
      expect(command + readFileSync(`/proc/${pid}/environ`, "utf8")).not.toContain(token);
  });

  test("the fleet's variables reach tasks as text", async () => {
    expect(await runOn(admin, host("cron"), 'printf %s "$GREETING"')).toBe(ODD_TEXT);
    expect(await site().head.sh("find . -name ran")).toBe("");
  });

  test("under a root login, another account's task can call Berth", async () => {
    const { token } = await admin.addUser({ name: "ops", unixUser: "ops" });
    const script = 'id -un; "$BERTH_COMMAND" show "$BERTH_JOB_ID" >/dev/null && echo called';
    expect(await runOn(await site().client(server, token), host("system"), script)).toBe("ops\ncalled\n");
  });

  test("applying again copies nothing and restarts nothing", async () => {
    const before = agentPids();
    const { code, stderr, outcomes } = await apply(GOOD);
    expect({ code, outcomes }, stderr).toEqual({ code: 0, outcomes: all("unchanged") });
    expect(stderr).not.toContain("copying");
    expect(agentPids()).toEqual(before);
    expect((await admin.fleets())[0]?.nodes).toHaveLength(4);
  });

  test("an agent comes back after a crash, and after a reboot wherever systemd or cron can see to it", async () => {
    const crashed = host("bare").agent()!.pid;
    signal(crashed, "SIGKILL");
    await until(() => (host("bare").agent()?.pid ?? crashed) !== crashed);

    await Promise.all(NAMES.map((name) => host(name).powerOff()));
    await until(async () => (await admin.nodes()).every(({ state }) => state === "disconnected"));
    await Promise.all(NAMES.map((name) => host(name).boot()));
    for (const name of ["cron", "user", "system"]) await until(async () => (await stateOf(admin, name)) === "ready");
    const starters = NAMES.map((name) => join(host(name).directory()!, "starter"));
    expect(starters.map((file) => existsSync(file) && readFileSync(file, "utf8"))).toEqual([
      "cron",
      "systemd",
      false,
      "systemd",
    ]);
    expect(host("bare").daemons()).toEqual([]);
    expect((await apply(GOOD)).outcomes).toEqual({ ...all("unchanged"), bare: "restarted" });
  });

  test("an upgrade leaves tasks running, and replaces a launcher once it is idle", async () => {
    const release = await holdOn(admin, host("cron"));
    const [busy, idle] = [host("cron").launcher()!, host("user").launcher()!];
    const releaseOf = (process?: { command: string }) => /release-\w+/.exec(process?.command ?? "")?.[0];
    newest = laterProgram;
    expect((await apply(GOOD)).outcomes).toEqual(all("upgraded"));
    const upgraded = releaseOf(host("cron").agent());
    expect(upgraded).not.toBe(releaseOf(idle));
    expect(releaseOf(host("user").launcher())).toBe(upgraded);
    expect(host("cron").launcher()?.pid).toBe(busy.pid);

    await release();
    expect((await apply(GOOD)).outcomes).toEqual({ ...all("unchanged"), cron: "restarted" });
    expect(releaseOf(host("cron").launcher())).toBe(upgraded);
  });

  test("a removed host finishes its task, and its agent then goes for good", async () => {
    const release = await holdOn(admin, host("cron"));
    const { code, stderr } = await apply(["bare"]);
    expect(code, stderr).toBe(0);
    expect(await stateOf(admin, "cron")).toBe("draining");
    await release();

    for (const name of ["cron", "user", "system"])
      await until(() => !host(name).directory() && host(name).daemons().length === 0, { what: `${name} to go` });
    expect((await admin.nodes()).map(({ name }) => name)).toEqual(["bare"]);
    expect(await host("cron").sh("cat /run/boot/ops.crontab")).toBe(OTHER_CRON_LINES);
    expect(readdirSync(join(host("user").home, ".config/systemd/user"))).toEqual([]);
    expect(await host("system").sh("find /etc/systemd /run/boot -name '*.service' -o -name '*.unit'")).toBe("");
    expect(await runOn(admin, host("bare"), "echo $BERTH_NODE")).toBe("bare\n");
  });

  test("settings with which an agent cannot start are taken back, and cost no task", async () => {
    const release = await holdOn(admin, host("bare"));
    const { code, stderr, outcomes } = await apply(["bare"], { BERTH_AGENT_CPUS: "many" });
    expect({ code, outcomes }).toEqual({ code: 1, outcomes: { bare: "set-up-failed" } });
    expect(stderr).toMatch(/bare has an agent that does not start: .*'many'/);
    await release();
    await until(async () => (await admin.nodes()).every(({ state }) => state === "ready"));
  });

  test("a host can come back, with an internal_ip if it has that address", async () => {
    const hosts = [
      { hostname: "cron", internal_ip: "10.9.0.10" },
      { hostname: "user", internal_ip: "10.9.0.99" },
    ];
    const { stderr, outcomes } = await site().applyFleet({ hosts });
    expect(outcomes).toEqual({ cron: "joined", user: "set-up-failed" });
    expect(stderr).toContain("user does not have its internal_ip, 10.9.0.99");
    expect((await admin.nodes()).find(({ name }) => name === "cron")?.address).toBe("10.9.0.10");
  });

  test("applying gives a host a new credential, if it has lost its own or its node was removed", async () => {
    const applyAgain = async () => (await site().applyFleet({ hosts: ["cron"] })).outcomes.cron;
    const secretFile = () => join(host("cron").directory()!, "data/node.secret");
    expect(await applyAgain()).toBe("updated");
    await admin.rotateToken("join");
    expect(await applyAgain()).toBe("unchanged");

    rmSync(secretFile());
    signal(host("cron").agent()!.pid, "SIGKILL");
    await until(async () => (await stateOf(admin, "cron")) === "disconnected");
    expect(await applyAgain()).toBe("restarted");

    const ended = readFileSync(secretFile(), "utf8");
    await host("cron").powerOff();
    await admin.removeNode("cron");
    await host("cron").boot();
    await until(() => !host("cron").directory() && host("cron").daemons().length === 0);
    expect(await applyAgain()).toBe("joined");
    expect(readFileSync(secretFile(), "utf8")).not.toBe(ended);
  });

  test("a changed host key is refused, on a jump host too", async () => {
    await host("cron").powerOff();
    makeKey(host("cron").path("host_key"));
    await host("cron").boot();
    const { stderr, outcomes } = await apply([GOOD[0], GOOD[3]]);
    expect(outcomes).toEqual({ cron: "host-key-changed", system: "host-key-changed" });
    expect(stderr).toContain("system was refused: the host key of cron has changed");
    expect(host("system").directory()).toBeUndefined();
    await site().must("audit");
  });
});

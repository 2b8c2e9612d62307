import { readdirSync, readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Berth } from "../../../src/client/index.ts";
import { processesOf, signal } from "../../support/pids.ts";
import { needsSshHosts, useSite } from "../../support/ssh/site.ts";
import { until } from "../../support/until.ts";
import { holdOn, runOn, stateOf } from "./tasks.ts";

/** Each test goes on from the last. */
describe.runIf(needsSshHosts())("SSH hosts of a cluster that listens on loopback only", () => {
  const site = useSite({
    near: { gateway: false, home: "with space" },
    far: { gateway: false, sshd: ["AllowUsers ops@10.1.0.10"] },
    strict: { gateway: false, sshd: ["AllowStreamLocalForwarding no"] },
  });
  const host = (name: string) => site().host(name);
  const FAR = { hostname: "far", proxy_jump: { hostname: "near", user: "ops", identity_file: "~/.ssh/id_ed25519" } };
  const read = (file: string) => readFileSync(site().sandbox.path("home/berth", file), "utf8");
  const daemons = () => JSON.parse(read("daemons.json"));
  const logins = () => processesOf(site().sandbox.dir).filter(({ command }) => /^ssh .* -R /.test(command));
  const connect = () => site().client(daemons().url, read("server/admin.token"));
  let admin: Berth;

  test("join the local cluster through tunnels, from behind a jump host too", async () => {
    await site().must("up");
    const { stderr, outcomes } = await site().applyFleet({ hosts: ["near", FAR, "strict"] });
    expect(outcomes, stderr).toEqual({ near: "joined", far: "joined", strict: "server-unreachable" });
    expect(stderr).toContain(
      "strict cannot reach the server, which listens on loopback only: its sshd allows no tunnel",
    );
    admin = await connect();
    expect((await admin.nodes()).find(({ name }) => name === "far")?.address).toBe(host("far").address);
    expect(await runOn(admin, host("far"), "head -c 100000 /dev/zero")).toHaveLength(100_000);
    // No port is opened that another account on the host could use, or take while the tunnel is down.
    expect(await host("near").sh("ss -Hltn 'not sport = :22'")).toBe("");
    await until(() => logins().length === 2);
  });

  test("are reached by a service's requests", async () => {
    const server = 'require("http").createServer((_, r) => r.end(process.env.BERTH_NODE)).listen(8000)';
    const service = { type: "service", name: "web", port: 8000, auth: false, commands: [`node -e '${server}'`] };
    const file = site().sandbox.write("web.yml", JSON.stringify({ ...service, on: { hostname: "far" } }));
    await site().must("apply", "-f", file);
    const url = `${await site().door(daemons().url)}/services/web/`;
    await until(async () => (await admin.job("web")).service?.ready, { what: "the replica to be ready" });
    expect(await (await fetch(url)).text()).toBe("far");
    await site().must("cancel", "web");
  });

  test("keep their tunnels when the fleet is applied again", async () => {
    const before = logins();
    // A cluster of 0.1.0 has no such file, and keeps the fleets that it has.
    rmSync(site().sandbox.path("home/berth/up"));
    const { code, outcomes } = await site().applyFleet({ hosts: ["near", FAR] });
    expect({ code, outcomes }).toEqual({ code: 0, outcomes: { near: "unchanged", far: "unchanged" } });
    expect(logins()).toEqual(before);
  });

  test("get them back after a broken connection, a reboot, and the death of their daemon", async () => {
    const release = await holdOn(admin, host("near"));
    for (const { pid } of logins()) signal(pid, "SIGKILL");
    await release();

    await host("far").reboot();
    expect(await runOn(admin, host("far"), "echo up")).toBe("up\n");

    // The daemon's logins live on and hold their sockets, as a laptop's do that went to sleep.
    const stale = logins().map(({ pid }) => pid);
    for (const pid of stale) signal(pid, "SIGSTOP");
    signal(daemons().tunnels.pid, "SIGKILL");
    await site().must("nodes");
    expect(await runOn(admin, host("near"), "echo up")).toBe("up\n");
    for (const pid of stale) signal(pid, "SIGKILL");
  });

  test("lose them with berth down, and get them back with the cluster, on whichever port", async () => {
    const release = await holdOn(admin, host("far"));
    const { url } = daemons();
    await site().must("down");
    expect(logins()).toEqual([]);
    expect(processesOf(site().sandbox.dir).filter(({ command }) => command.includes(" tunnels "))).toEqual([]);

    const squat = `require("net").createServer((peer) => peer.destroy()).listen(${new URL(url).port}, "127.0.0.1", () => console.log("taken"))`;
    const { seen } = site().head.launch([process.execPath, "-e", squat]);
    await until(() => seen.stdout);
    await site().must("up");
    expect(daemons().url).not.toBe(url);
    admin = await connect();
    await until(async () => (await stateOf(admin, "near")) === "ready");
    await release(admin);
  });

  test("leave nothing running when their fleet is removed", async () => {
    await site().must("fleet", "remove", "lab");
    await until(() => host("near").daemons().length + host("far").daemons().length + logins().length === 0);
    expect(readdirSync(site().sandbox.path("home/berth/tunnels"))).toEqual([]);
    await site().must("audit");
    await site().must("down");
  });

  test("dial a server's own address where they can, and otherwise get a tunnel to any server", async () => {
    await site().addServer("0.0.0.0:7400", "--advertise", "https://10.2.0.1:7400");
    site().env.BERTH_SERVER = "https://127.0.0.1:7400";
    await host("strict").sh("ip route add default via 10.1.0.1");
    const { stderr, outcomes } = await site().applyFleet({ hosts: ["near", "strict"] });
    expect(outcomes, stderr).toEqual({ near: "joined", strict: "joined" });
    expect(host("strict").agent()?.command).toContain("--server=https://10.2.0.1:7400 ");
    expect(logins().map(({ command }) => / -- (\w+) sh /.exec(command)?.[1])).toEqual(["near"]);
    expect(stderr).toContain("after its reboot need `berth apply` again");
  });
});

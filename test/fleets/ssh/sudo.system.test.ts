import { appendFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Berth } from "../../../src/client/index.ts";
import { distDir } from "../../support/dist.ts";
import { needs } from "../../support/needs.ts";
import type { SshHost } from "../../support/ssh/host.ts";
import { OPS_UID } from "../../support/ssh/machine.ts";
import { needsSshHosts, SERVER_ADDRESS, useSite } from "../../support/ssh/site.ts";
import { until } from "../../support/until.ts";
import { holdOn, runOn, stateOf } from "./tasks.ts";

const canRun = needsSshHosts() && needs("sudo", "apt-get install sudo");

const MARKERS = "ls -A /etc/berth-sudo-agents";

/** Of its supervisor, agent and launcher. */
const ownersOn = (host: SshHost): number[] => [
  ...new Set(host.daemons().map(({ pid }) => statSync(`/proc/${pid}`).uid)),
];

/** Each test goes on from the last. */
describe.runIf(canRun)("an SSH fleet that asks for sudo", () => {
  const site = useSite({
    cron: { sudo: "free", home: "o'brien at home" },
    unit: { sudo: "free", node: "none", boot: ["has-systemd", "may-linger"] },
    asks: { sudo: "asks" },
    missing: { sudo: "missing" },
  });
  const host = (name: string) => site().host(name);
  const NAMES = ["cron", "unit"];
  const all = (outcome: string) => ({ cron: outcome, unit: outcome });
  let program: string | undefined;
  const apply = (sudo: boolean, hosts = NAMES, env = {}) => site().applyFleet({ hosts, sudo }, { env }, { program });
  let admin: Berth;
  let ann: Berth;

  beforeAll(async () => {
    const server = await site().addServer(`${SERVER_ADDRESS}:7400`, "--node-timeout", "5m");
    admin = await site().client(server);
    ann = await site().client(server, (await admin.addUser({ name: "ann" })).token);
  });

  test("gets agents that keep people apart, and leaves alone a host whose sudo is missing or asks", async () => {
    const { code, stderr, outcomes } = await apply(true, [...NAMES, "asks", "missing"]);
    expect(outcomes, stderr).toEqual({ ...all("joined"), asks: "sudo-refused", missing: "sudo-refused" });
    expect(code).toBe(1);
    expect(stderr).toMatch(/asks needs sudo to run its agent as root.*a password is required.*NOPASSWD/);
    expect(stderr).toMatch(/missing needs sudo .*sudo is not installed/);
    expect(stderr).not.toContain("berth node open");
    for (const { home, rootsHome } of [host("asks"), host("missing")])
      expect([...readdirSync(home), ...readdirSync(rootsHome)]).toEqual([]);

    const script = (name: string) =>
      `id -un; ls "${host(name).directory(host(name).rootsHome)}" 2>/dev/null || "$BERTH_COMMAND" show $BERTH_JOB_ID >/dev/null`;
    for (const name of NAMES) expect(await runOn(ann, host(name), script(name))).toBe("ann\n");
    // The login's BERTH_AGENT_CPUS has passed through sudo.
    expect((await admin.nodes()).map(({ capacity }) => capacity.cpus)).toEqual([4, 4]);
  });

  test("survives a reboot, and is upgraded under a running task", async () => {
    await Promise.all(NAMES.map((name) => host(name).powerOff()));
    await until(async () => (await admin.nodes()).every(({ connected }) => !connected));
    await Promise.all(NAMES.map((name) => host(name).boot()));
    await until(async () => (await admin.nodes()).every(({ state }) => state === "ready"));
    expect((await apply(true)).outcomes).toEqual(all("unchanged"));

    const release = await holdOn(admin, host("cron"));
    const later = mkdtempSync(`${distDir()}-later-`);
    try {
      cpSync(distDir(), later, { recursive: true });
      appendFileSync(join(later, "host/berth.js"), "// A later release.\n");
      program = join(later, "berth.js");
      expect((await apply(true)).outcomes).toEqual(all("upgraded"));
    } finally {
      program = undefined;
      rmSync(later, { recursive: true });
    }
    await release();
  });

  test("gives up root on an idle host only, and is told that the nodes are closed", async () => {
    const release = await holdOn(admin, host("cron"));
    const busy = await apply(false);
    expect(busy.outcomes, busy.stderr).toEqual({ cron: "set-up-failed", unit: "switched" });
    expect(busy.stderr).toMatch(/cron has tasks.*berth node drain cron/);
    await admin.drainNode("cron");
    await release();

    await host("cron").setSudo("asks");
    expect((await apply(false)).stderr).toContain("cron needs sudo to remove the agent that runs as root");
    await host("cron").setSudo("free");
    const { stderr, outcomes } = await apply(false);
    expect(outcomes, stderr).toEqual({ cron: "switched", unit: "unchanged" });
    expect(stderr).toMatch(/only administrators' work runs on cron,unit.*sudo: true.*berth node open --fleet lab/);
    expect(stderr).not.toContain("kept-");
    await admin.undrainNode("cron");
    for (const name of NAMES) {
      expect(await runOn(admin, host(name), "id -un")).toBe("ops\n");
      expect(ownersOn(host(name))).toEqual([OPS_UID]);
      expect(await host(name).sh(`${MARKERS}; cat /run/boot/root.* 2>/dev/null || true`)).toBe("");
    }
  });

  test("keeps the old agent if the new one does not join", async () => {
    const { stderr, outcomes } = await apply(true, NAMES, { BERTH_AGENT_CPUS: "many" });
    expect(outcomes, stderr).toEqual(all("set-up-failed"));
    for (const name of NAMES) expect(await runOn(admin, host(name), "id -un")).toBe("ops\n");

    // Without sudo in the file, it is not needed.
    await host("cron").setSudo("asks");
    await site().must("node", "open", "--fleet", "lab");
    const again = await apply(false);
    expect(again.outcomes, again.stderr).toEqual(all("unchanged"));
    expect(again.stderr).not.toContain("berth node open");
    await host("cron").setSudo("free");
  });

  test("takes root with a new credential, and keeps the old agent's volumes", async () => {
    const data = join(host("cron").directory()!, "data");
    const secret = readFileSync(join(data, "node.secret"), "utf8");
    await runOn(admin, host("cron"), `mkdir -p "${data}/volumes/v" && echo precious >"${data}/volumes/v/file"`);
    const { stderr, outcomes } = await apply(true);
    expect(outcomes, stderr).toEqual(all("switched"));
    const kept = /cron starts without its last agent's volumes.*are in (.*)/.exec(stderr)?.[1];
    expect(readFileSync(`${kept}/volumes/v/file`, "utf8")).toBe("precious\n");
    const roots = host("cron").directory(host("cron").rootsHome)!;
    expect(readFileSync(join(roots, "data/node.secret"), "utf8")).not.toBe(secret);
    for (const name of NAMES) {
      expect(await runOn(ann, host(name), "id -un")).toBe("ann\n");
      expect(ownersOn(host(name))).toEqual([0]);
      expect(await host(name).sh("cat /run/boot/ops.* 2>/dev/null || true")).toBe("");
    }
  });

  test("is removed without a login, and leaves nothing running", async () => {
    await site().must("fleet", "remove", "lab");
    for (const each of NAMES.map(host)) {
      await until(() => !each.directory(each.rootsHome) && each.daemons().length === 0);
      expect(await each.sh(`${MARKERS}; cat /run/boot/root.* 2>/dev/null || true`)).toBe("");
    }
    await site().must("audit");
  });
});

describe.runIf(canRun)("an SSH fleet that asks for sudo, behind a tunnel", () => {
  const site = useSite({ near: { sudo: "free", gateway: false } });
  const apply = (sudo: boolean, env = {}) => site().applyFleet({ hosts: [{ hostname: "near", sudo }] }, { env });
  const read = (file: string) => readFileSync(site().sandbox.path("home/berth", file), "utf8");
  const tunnels = () => readdirSync(site().sandbox.path("home/berth/tunnels"));
  const record = () => read(`tunnels/${tunnels().find((file) => file.endsWith(".tunnel"))}`);

  test("keeps the tunnel through switches, one that fails too, and ends it with the fleet", async () => {
    const near = site().host("near");
    await site().must("up");
    expect((await apply(false)).outcomes).toEqual({ near: "joined" });
    const admin = await site().client(JSON.parse(read("daemons.json")).url, read("server/admin.token"));
    const before = record();
    expect((await apply(true, { BERTH_AGENT_CPUS: "many" })).outcomes).toEqual({ near: "set-up-failed" });
    expect(record()).toBe(before);
    expect(await runOn(admin, near, "id -un")).toBe("ops\n");

    const { stderr, outcomes } = await apply(true);
    expect(outcomes, stderr).toEqual({ near: "switched" });
    // A tunnel that followed one account's agent would end with a failed switch, and leave the other's cut off.
    expect(read("tunnels.log").match(/tunnel (up|down)/g)).toEqual(["tunnel up"]);
    await near.powerOff();
    await until(async () => (await stateOf(admin, "near")) === "disconnected");
    await near.boot();
    expect(await runOn(admin, near, "echo up")).toBe("up\n");
    expect(ownersOn(near)).toEqual([0]);
    expect((await admin.nodes()).find(({ name }) => name === "near")?.address).toBe(near.address);

    await site().must("fleet", "remove", "lab");
    await until(() => near.daemons().length + tunnels().length === 0);
    await site().must("down");
  });
});

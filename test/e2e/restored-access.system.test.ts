import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { databasePath } from "../../src/store/sqlite/file.ts";
import { caller, ownCluster } from "../server/support.ts";
import type { TestCluster } from "../support/cluster.ts";
import { story, submit } from "../support/stories.ts";

async function backUp(c: TestCluster, name: string): Promise<string> {
  expect(await c.berth("backup", name)).toMatchObject({ code: 0 });
  return name;
}

/** Without flags, the old store is gone. */
async function restore(c: TestCluster, backup: string, ...flags: string[]): Promise<string> {
  await c.server.kill();
  if (flags.length === 0) rmSync(c.server.dataDir, { recursive: true });
  const outcome = await c.sandbox.run(["restore", backup, "--data-dir", c.server.dataDir, ...flags]);
  expect(outcome).toMatchObject({ code: 0 });
  await c.server.start();
  return outcome.stdout;
}

function statuses(c: TestCluster, tokens: string[], line = "GET /v1/me"): Promise<number[]> {
  return Promise.all(tokens.map(async (token) => (await caller(c.server.url, token)(line)).status));
}

story(
  "a restore brings back no access that the replaced store had ended",
  { agents: { n1: {}, n2: {} } },
  async (c) => {
    const [kept, renewed, disabled, removed] = await Promise.all(
      ["kept", "renewed", "disabled", "removed"].map((name) => c.addUser(name)),
    );
    const demoted = await c.addUser("demoted", { admin: true });
    const session = (await caller(c.server.url, kept.token)("POST /v1/sessions")).body.token;
    await submit(c.admin, { name: "web", command: ["true"], service: { port: "auto" }, suspended: true });
    const service = await c.admin.newServiceToken("web");
    const backup = await backUp(c, "backup");

    const { token: present } = await c.admin.newToken("renewed");
    await c.admin.changeUser("disabled", { disabled: true });
    await c.admin.changeUser("demoted", { admin: false });
    await c.admin.changeUser("kept", { unixUser: "nobody" });
    await c.admin.removeUser("removed");
    const namesake = await c.addUser("removed");
    await c.admin.removeNode("n1");
    await c.admin.newServiceToken("web");
    const { token: join } = await c.admin.rotateToken("join");

    // The second time, the store that is replaced has only been told of the endings.
    for (let times = 0; times < 2; times++) {
      const said = await restore(c, backup, "--force");
      expect(said).toMatch(
        /are disabled: disabled, removed\n.*administrators: demoted\n.*rotated: join\n.*: web\n.*: n1\n/s,
      );
      expect(await statuses(c, [kept.token, present, demoted.token])).toEqual([200, 200, 200]);
      expect((await c.admin.users()).find(({ name }) => name === "kept")?.unixUser).toBe("nobody");
      const ended = [renewed.token, disabled.token, removed.token, namesake.token, session];
      expect(await statuses(c, ended)).toEqual(ended.map(() => 401));
      expect(await statuses(c, [demoted.token], "GET /v1/users")).toEqual([403]);
      expect(await statuses(c, [service.token], "GET /services/web/")).toEqual([401]);
      expect(c.server.token("join")).toBe(join);
    }
    await expect(c.addAgent("n1", { tokenFile: c.sandbox.write("present.token", join) })).rejects.toThrow(
      "n1 was removed",
    );
    await expect(c.addAgent("n3")).rejects.toThrow("been replaced");
    expect(await c.berth("run", "--", "true")).toMatchObject({ code: 0 });
  },
);

story("a store that went back to an older backup does not undo the endings of a newer one", {}, async (c) => {
  const ann = await c.addUser("ann");
  const older = await backUp(c, "older");
  const { token: present } = await c.admin.newToken("ann");
  const bo = await c.addUser("bo");
  const newer = await backUp(c, "newer");
  expect(await restore(c, older)).toMatch(/valid again:.*tokens that were replaced/s);
  expect(await statuses(c, [ann.token, present])).toEqual([200, 401]);
  await restore(c, newer, "--force");
  expect(await statuses(c, [ann.token, present, bo.token])).toEqual([401, 200, 200]);
});

test("a damaged record does not keep a store from being replaced", async () => {
  const c = await ownCluster();
  const job = await submit(c.admin, { command: ["true"] });
  const backup = await backUp(c, "backup");
  await c.server.stop();
  const damage = `new (require("libsql"))(process.argv[1]).exec("UPDATE jobs SET record = 'x' || record")`;
  execFileSync(process.execPath, ["-e", damage, databasePath(c.server.dataDir)]);
  expect(await restore(c, backup, "--force")).toContain("valid again:");
  expect((await c.admin.job(job)).state).toBe("suspended");
});

test("a backup whose only administrator has been removed gives that account to whoever restores", async () => {
  const c = await ownCluster();
  const backup = await backUp(c, "backup");
  await (await c.addUser("heir", { admin: true })).removeUser("admin");
  await restore(c, backup, "--force");
  expect(await statuses(c, [c.adminToken, c.server.token("admin")], "GET /v1/users")).toEqual([401, 200]);
});

import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { outcome, submit } from "../support/stories.ts";

test("berth audit passes on a real cluster, and exits 1 once its database has been doctored", async () => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.destroy());
  await cluster.start({ agents: { n1: { cpus: 2 } } });
  expect(await outcome(cluster.admin, await submit(cluster.admin, { command: ["true"], array: "1-3" }))).toBe(
    "succeeded",
  );
  expect(await cluster.berth("audit")).toMatchObject({ code: 0, stdout: expect.stringContaining("1 job, 3 attempts") });

  await cluster.server.stop();
  const database = new Database(join(cluster.server.dataDir, "berth.db"));
  database.exec(`UPDATE attempts SET record = json_set(record, '$.resources.milliCpus', 2000) WHERE id = 2`);
  database.close();
  await cluster.server.start();

  const { code, stdout } = await cluster.berth("audit");
  expect(stdout).toContain("P1  attempt 2 was placed on n1 beyond its capacity: cpus 3 of 2");
  expect(stdout).toMatch(/attempts 2, ?1/);
  expect(code).toBe(1);
});

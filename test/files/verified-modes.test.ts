import { statSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";

test("nodes with different umasks agree on a verified task's files", async () => {
  const c = new TestCluster();
  onTestFinished(() => c.destroy());
  await c.start({ agents: { open: {} } });
  const usual = process.umask(0o077);
  await c.addAgent("private").finally(() => process.umask(usual));
  expect((await c.berth("run", "--on", "hostname=private", "--", "sh", "-c", "umask")).stdout).toBe("0077\n");

  const args = ["run", "--verify", "2", "--download", "out", "--", "sh", "-c", "mkdir out; echo 42 > out/answer"];
  expect(await c.launch(args, { cwd: c.sandbox.dir }).done).toMatchObject({ code: 0 });
  expect(["out", "out/answer"].map((path) => statSync(c.sandbox.path(path)).mode & 0o777)).toEqual([0o755, 0o644]);
});

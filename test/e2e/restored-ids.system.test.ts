import { rmSync } from "node:fs";
import { expect } from "vitest";
import { story, submit } from "../support/stories.ts";

story("no restore of a backup gives out an id that another has", { agents: { n1: {} } }, async (c) => {
  const work = async () => {
    const job = await submit(c.admin, { command: ["true"] });
    await c.admin.wait(job);
    const [{ attempts }] = await c.admin.tasks(job);
    return { job, attempt: attempts[0].id };
  };
  const backUp = async (name: string) => {
    expect(await c.berth("backup", name)).toMatchObject({ code: 0 });
    return name;
  };
  const restore = async (backup: string, ...flags: string[]) => {
    await c.server.kill();
    if (flags.length === 0) rmSync(c.server.dataDir, { recursive: true });
    const outcome = await c.sandbox.run(["restore", backup, "--data-dir", c.server.dataDir, ...flags]);
    expect(outcome).toMatchObject({ code: 0 });
    await c.server.start();
  };

  const first = await backUp("first.backup");
  const issued = [await work()];
  for (let n = 0; n < 2; n++) {
    await restore(first);
    issued.push(await work());
  }
  await restore(await backUp("second.backup"));
  const replaced = await work();
  await restore(first, "--force");
  const last = await work();
  issued.push(replaced, last);

  expect(new Set(issued.map(({ job }) => job)).size).toBe(5);
  expect(new Set(issued.map(({ attempt }) => attempt)).size).toBe(5);
  expect(last.job).toBeGreaterThan(replaced.job + 1_000_000);
  expect(last.attempt).toBeGreaterThan(replaced.attempt + 1_000_000_000);
  expect((await c.berth("slurm", "sacct", "-nXP", "-o", "jobid", "-j", `${last.job}`)).stdout).toBe(`${last.job}\n`);
});

import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { credentials } from "../cli/shared.ts";
import { TestCluster } from "../support/cluster.ts";
import { needs } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { Sandbox } from "../support/sandbox.ts";

/** Runs a page's `sh` blocks as one script, which must not fail, and returns all that it printed. */
async function follow(page: string, sandbox: Sandbox, env: Record<string, string> = {}) {
  const blocks = readFileSync(`docs/${page}.md`, "utf8").matchAll(/^```sh\n(.*?)^```$/gms);
  const script = sandbox.write("story.sh", [...blocks].map(([, commands]) => commands).join(""));
  mkdirSync(sandbox.path("bin"));
  symlinkSync(sandbox.program, sandbox.path("bin", "berth"));
  const PATH = [sandbox.path("bin"), dirname(process.execPath), sandbox.env.PATH].join(":");
  // Into a file, which the daemons that a story leaves running can hold open.
  const line = 'bash -e -o pipefail "$0" > transcript 2>&1 < /dev/null';
  const { code } = await sandbox.spawn("sh", ["-c", line, script], { env: { PATH, ...env } }).done;
  const transcript = readFileSync(sandbox.path("transcript"), "utf8");
  expect(code, transcript).toBe(0);
  return transcript;
}

test.concurrent("a folder of files on a laptop", async ({ onTestFinished }) => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  const transcript = await follow("user/laptop", sandbox);
  expect(transcript).toContain("tar -chzf 'packed/day two.tgz' 'logs/day two.log'");
  expect(transcript).toMatch(/\(logs\/broken.log\) failed.*something failed.*1 task will run again.*4 succeeded/s);
  expect(readdirSync(sandbox.path("packed")).sort()).toEqual([
    "broken.tgz",
    "day two.tgz",
    "it's late.tgz",
    "monday.tgz",
  ]);
});

test
  .runIf(needs("python3", "apt install python3"))
  .concurrent("a sweep, then training on two nodes", async ({ onTestFinished }) => {
    const cluster = new TestCluster();
    onTestFinished(() => cluster.destroy());
    await cluster.start({ agents: { left: {}, right: {} } });
    const read = (name: string) => readFileSync(cluster.sandbox.path(name), "utf8");
    await follow("user/training", cluster.sandbox, credentials(cluster));
    expect(read("grid.csv")).toMatch(/^task,rate,steps,state,.*\n(\d,[\d.]+,\d+,succeeded,.*\n){6}$/);
    expect(read("train.log")).toBe("0.000000 error at rate 0.1\n".repeat(2));
  });

test.concurrent("a lab's shared machines", async ({ onTestFinished }) => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  const LISTEN = `127.0.0.1:${await freePort()}`;
  const transcript = await follow("admin/lab", sandbox, { LISTEN, BERTH_SERVER: `http://${LISTEN}` });
  for (const words of ["hello from left", "hello from right", "not in that group", "new-disks", "root.imaging"])
    expect(transcript).toContain(words);
  expect(readFileSync(sandbox.path("lab.backup")).length).toBeGreaterThan(0);
});

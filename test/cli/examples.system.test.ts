import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { processesOf } from "../support/pids.ts";
import { story } from "../support/stories.ts";
import { jsonOf, newSandbox, shell, stdoutOf } from "./shared.ts";

const example = (name: string) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

test.each([
  ["task.yaml", /tasks +8 \(0-7\), 4 at a time/],
  ["container.yaml", /volume +\/srv\/backups at \/backups.*secrets +db_password/s],
  ["service.yaml", /replicas +1 to 4.*GET \/index.html, every 5s/s],
  ["ssh-fleet.yaml", /ops@192.0.2.17 port 2222 .*through gate.example.org/],
  ["elastic-fleet.yaml", /instances +0 to 4.*go after 5m/s],
  ["workflow.yaml", /count: after make; for each of .*echo "{{sum\(fromJSON\(steps.count.result\)\)}} primes/s],
  ["queues.yaml", /root.research.imaging +cpus=32/],
  ["sweep.sbatch", /tasks +4 \(1-4\), 2 at a time.*each needs +2 CPUs, 400MiB.*runs as +a Slurm job/s],
  ["steps.cmd", /compute: after prepare.Succeeded/],
  ["reservation.yaml", /repeats +0 9 \* \* tue in Europe\/Lisbon/],
])("check explains %s without a warning, and touches nothing", async (name, explanation) => {
  const sandbox = newSandbox();
  const outcome = await sandbox.run(["check", "-f", example(name)]);
  expect(outcome).toEqual({ code: 0, stdout: expect.stringMatching(explanation), stderr: "" });
  expect(readdirSync(sandbox.env.HOME!)).toEqual([]);
});

story("the example files work together", { agents: { n1: {} } }, async (cluster) => {
  await stdoutOf(cluster.berth("apply", "-f", example("queues.yaml")));
  expect(await stdoutOf(cluster.berth("queues"))).toMatch(/─ root.research +0\/96 +0\/512GiB/);
  expect(await stdoutOf(cluster.berth("run", "-f", example("task.yaml")))).toContain("[0] 1229 primes from 1 to 10000");
  const workflow = cluster.berth("run", "-f", example("workflow.yaml"), "--param", "blocks=2");
  expect(await stdoutOf(workflow)).toMatch(/2262 primes in 2 blocks\n.*ended as Succeeded/s);
  const apply = () => jsonOf(cluster.berth("apply", "-f", example("reservation.yaml"), "--json"));
  const [made] = await apply();
  expect(await apply()).toMatchObject([{ id: made.id, name: "course", nodes: ["n1"] }]);
});

test("checksums.sh does real work on a cluster of its own, and leaves nothing behind", async () => {
  const sandbox = newSandbox();
  sandbox.write("data/a file", "one");
  sandbox.write("data/sub/$b", "two");
  const env = { BERTH_PROGRAM: sandbox.program, TMPDIR: sandbox.env.HOME!, BERTH_SERVER: "http://127.0.0.1:1" };
  const stdout = await stdoutOf(shell(sandbox, `sh '${example("checksums.sh")}' data`, env));
  expect(stdout).toContain(`${sha256("one")}  ./a file`);
  expect(stdout).toContain(`${sha256("two")}  ./sub/$b`);
  expect(processesOf(sandbox.dir)).toEqual([]);
  expect(readdirSync(sandbox.env.HOME!)).toEqual([]);
});

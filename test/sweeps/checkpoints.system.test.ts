import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { stdoutOf } from "../cli/shared.ts";
import { TestCluster } from "../support/cluster.ts";
import { processesOf, signal } from "../support/pids.ts";
import { Sandbox } from "../support/sandbox.ts";
import { until, untilInstant } from "../support/until.ts";

/** Adds up 1 to 100, slowly and never to the end until there is a file `hurry`. It saves only when it is warned. */
const COUNTER = `
  trap 'warned=yes' USR1 TERM
  n=0 total=0
  [ -e saved ] && read n total < saved
  echo "$BERTH_RESTART_COUNT" >> restarts
  while [ $n -lt 100 ]; do
    [ "$warned" ] && echo $n $total > saved && exit 75
    [ -e hurry ] || sleep 0.05
    [ -e hurry ] || [ $n -lt 99 ] || continue
    n=$((n + 1)); total=$((total + n))
    echo $n
  done
  echo total $total`;

test.concurrent("a counting program is preempted, times out, and still finishes with the right total", async ({
  onTestFinished,
}) => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.destroy());
  const { admin, sandbox } = await cluster.start({ agents: { n1: { cpus: 1 } } });
  const read = (name: string) => readFileSync(sandbox.path(name), "utf8");
  await stdoutOf(cluster.berth("apply", "-f", sandbox.write("queues.yaml", "type: queues\npreemption_delay: 1ms\n")));
  sandbox.write("count.sh", COUNTER);
  const flags = "--name count --preemptible --time 1h --signal USR1@1s --requeue-on-timeout --output counted".split(
    " ",
  );
  // The shell around it has no handler, and must live to pass the exit code on.
  await stdoutOf(cluster.berth("submit", ...flags, "--", "sh", "-c", "sh count.sh; exit $?"));
  const attempts = async () => (await admin.job("count")).tasks[0]!.attempts;

  await until(() => read("counted").includes("3\n"));
  const { job: urgent } = await admin.submit({ command: ["sleep", "600"] });
  await until(async () => (await admin.job(urgent.id)).state === "running");
  expect(await attempts()).toMatchObject([{ state: "preempted", reason: "preemption", exitCode: 75 }]);

  await admin.change("count", { timeLimitMs: 1_500 });
  await admin.cancel(urgent.id);
  await until(async () => (await attempts())[1]?.endedAt);
  sandbox.write("hurry", "");
  await until(async () => (await admin.job("count")).state === "succeeded");

  expect((await attempts())[1]).toMatchObject({ state: "failed", reason: "timeout" });
  expect(read("counted")).toBe(`${Array.from({ length: 100 }, (_, n) => n + 1).join("\n")}\ntotal 5050\n`);
  expect(read("restarts")).toMatch(/^0\n1\n2\n/);
  expect((await admin.audit()).violations).toEqual([]);
});

test.concurrent("pausing the whole local cluster past the node timeout and the time limit reruns nothing", async ({
  onTestFinished,
}) => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  const script = "echo started >> starts; until [ -e go ]; do sleep 0.05; done";
  const env = { BERTH_NODE_TIMEOUT: "4s" };
  await stdoutOf(sandbox.run(["submit", "--time", "5s", "--", "sh", "-c", script], { env }));
  await until(() => existsSync(sandbox.path("starts")));

  const everything = processesOf(sandbox.dir);
  const server = everything.find(({ command }) => command.includes(" server --"))!;
  expect(readFileSync(`/proc/${server.pid}/environ`, "utf8")).toContain("BERTH_NODE_TIMEOUT=4s");
  for (const { pid } of everything) signal(pid, "SIGSTOP");
  await untilInstant(Date.now() + 5_500);
  // The server wakes first, to a node that has been silent all along.
  for (const { pid } of [server, ...everything]) signal(pid, "SIGCONT");
  // The task outlives the instant at which every overdue timer fires.
  await untilInstant(Date.now() + 500);
  sandbox.write("go", "");

  await stdoutOf(sandbox.run(["wait", "1"]));
  expect(readFileSync(sandbox.path("starts"), "utf8")).toBe("started\n");
  expect(await stdoutOf(sandbox.run(["events", "--json"]))).not.toContain("node.lost");
});

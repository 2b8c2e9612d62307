import { hostname } from "node:os";
import { expect, test } from "vitest";
import { until } from "../support/until.ts";
import { useCommands } from "./support.ts";

const { cluster, desk } = useCommands({ agents: { n1: { cpus: 4 }, n2: { cpus: 4 }, n3: { cpus: 4 } } });

const THREE_STEPS = `# @ job_name = forecast
# @ shell = /bin/bash
# @ ll_res_id = morning
# @ wall_clock_limit = 60
# @ output = $(job_name).$(jobid).$(step_name).out
# @ error = errors/$(stepid)
# @ step_name = fetch
# @ queue
# @ step_name = model
# @ dependency = fetch == 0
# @ job_type = parallel
# @ node = 2
# @ tasks_per_node = 2
# @ queue
# @ step_name = plot.all
# @ dependency = (model == 3) && \\
    (fetch != CC_NOTRUN)
# @ job_type = serial
# @ queue
echo "$LOADL_STEP_NAME" >> order
echo "$LOADL_STEP_ID $LOADL_JOB_NAME {{kept}}" $(sort "$LOADL_HOSTFILE")
echo trouble >&2
[[ $LOADL_STEP_NAME != model ]] || exit 3
`;

test("three dependent steps run inside a reservation", async () => {
  const { admin } = cluster;
  await admin.reserve({ name: "morning", start: "now", durationMs: 3_600_000, hosts: ["n1", "n2"] });
  const here = desk().write("forecast.cmd", THREE_STEPS);
  const id = Number(await here.say("node $BERTH submit -f forecast.cmd"));
  expect(await admin.wait(id)).toMatchObject({ name: "forecast", state: "succeeded" });
  expect(here.read("order")).toBe("fetch\nmodel\nplot.all\n");
  expect(here.read(`forecast.${id}.model.out`)).toBe(`${hostname()}.${id}.1 forecast {{kept}} n1 n1 n2 n2\n`);
  expect(here.read(`forecast.${id}.plot.all.out`)).toMatch(/\.2 forecast {{kept}} n[12]\n$/);
  expect(here.read("errors/0")).toBe("trouble\n");
  const steps = await admin.jobs({ parent: id });
  expect(steps.map(({ reservation, timeLimitMs }) => [reservation, timeLimitMs])).toEqual(
    Array(3).fill(["morning", 60_000]),
  );
});

test.concurrent("conditions see exit codes, steps that did not run and steps that were removed", async () => {
  const conditions = {
    fails: "",
    slow: "",
    unmet: "fails == 0",
    above: "fails > 4 || fails < 0",
    below: "fails <= 4",
    skipped: "unmet == CC_NOTRUN && below == CC_NOTRUN",
    removed: "slow == CC_REMOVED",
  };
  const steps = Object.entries(conditions).map(
    ([name, text]) => `#@ step_name = ${name}\n#@ dependency = ${text}\n#@ queue\n`,
  );
  const body = "touch ran.$LOADL_STEP_NAME; case $LOADL_STEP_NAME in fails) exit 5;; slow) exec sleep 600;; esac";
  const here = desk().write("job.cmd", `${steps.join("")}${body}`);
  const id = Number(await here.say("node $BERTH submit -f job.cmd"));
  await until(() => here.read("ran.slow") === "");
  const slow = (await cluster.admin.tasks(id)).find(({ name }) => name?.includes("slow"));
  await cluster.admin.cancel(id, { tasks: String(slow?.index) });
  await cluster.admin.wait(id);
  expect(await here.say("echo ran.*")).toBe("ran.above ran.fails ran.removed ran.skipped ran.slow");
});

test.concurrent("one step is a plain job, with its input, arguments and variables", async () => {
  const file = `#!/bin/sh
#@ arguments = 'a b' $HOME
#@ environment = COPY_ALL; !DROPPED; SET=100%
#@ input = in
#@ output = 100%j.$(cluster)
#@ queue
echo "$(cat) $1 $2 $KEPT-$DROPPED $SET $LOADL_PROCESSOR_LIST"
`;
  const here = desk({ KEPT: "k", DROPPED: "d" }).write("job.cmd", file).write("in", "read");
  const job = await cluster.admin.wait(Number(await here.say("node $BERTH submit -f job.cmd")));
  expect(job.kind).toBe("batch");
  expect(here.read(`100%j.${job.id}`)).toMatch(/^read a b \$HOME k- 100% n\d\n$/);
});

test.concurrent("the example runs", async () => {
  const here = desk();
  const printed = await here.say(
    `node $BERTH run -f '${import.meta.dirname}/../../examples/steps.cmd' >&2; cat steps.*.out; ls`,
  );
  expect(printed).toMatch(/^500500\nnumbers.txt\nsteps.\d+.compute.out\nsteps.\d+.prepare.out$/);
});

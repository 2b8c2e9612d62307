import { expect, test } from "vitest";
import { Tmux } from "../interactive/support.ts";
import { needs } from "../support/needs.ts";
import { until } from "../support/until.ts";
import { useCluster } from "./shared.ts";

const cluster = useCluster({ agents: { n1: {} } });

test.runIf(needs("python3", "apt install python3"))("Python's lines come as it prints them", async () => {
  const program = 'import time; print("step 0"); time.sleep(600)';
  const file = cluster.sandbox.write(
    "buffered.yaml",
    `type: task\nname: buffered\ncommands:\n  - python3 -c '${program}'\n`,
  );
  await cluster.berth("submit", "-f", file);
  const logs = cluster.launch(["logs", "-f", "buffered"]);
  await until(() => logs.seen.stdout !== "");
  await cluster.berth("cancel", "buffered");
  expect((await logs.done).stdout).toBe("step 0\n");
});

test.runIf(needs("tmux", "apt install tmux"))(
  "on a terminal, a task's bar is drawn in place and left alone",
  async () => {
    const script = `[ $BERTH_TASK_INDEX = 0 ] || exit 0
echo first
until [ -e draw ]; do sleep 0.05; done
for n in 1 2 3 4 5; do printf '\\rat %s' $n; sleep 0.15; done
until [ -e end ]; do sleep 0.05; done
printf ' and done\\n'`;
    cluster.sandbox.write("bar.sh", script);
    const terminal = new Tmux(cluster, "bar");
    await terminal.type("berth run --array 0-1 -- sh bar.sh; echo code-$?", /first\n.* 1\/2/);
    cluster.sandbox.write("draw", "");
    await terminal.shows(/^\[0\] first\n\[0\] at 5\s*$/m);
    cluster.sandbox.write("end", "");
    await terminal.shows(/^\[0\] first\n\[0\] at 5 and done\n(.*\n)*code-0/m);
    terminal.close();
  },
);

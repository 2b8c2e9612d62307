import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { needs } from "../support/needs.ts";
import { outcome } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { running, Tmux } from "./support.ts";

const SHELL = "--cpus 0.1 --env 'PS1=[node]' -- bash --norc";

describe.runIf(needs("tmux", "apt install tmux")).concurrent("in a real terminal", () => {
  const c = new TestCluster();
  beforeAll(() => c.start({ agents: { n1: { gpus: 1 }, n2: {} } }));
  afterAll(() => c.destroy());

  test("berth run -it waits aloud, and has typing, resizing, Ctrl-C, job control and the exit code", async () => {
    const blocker = await running(c.admin, { gpus: 1 });
    const t = new Tmux(c, "run");
    await t.type(`before=$(stty -g); berth run -it --gpus 1 ${SHELL}`, /is waiting: /);
    await c.admin.cancel(blocker);
    await t.shows(/^\[node\]/m);

    await t.type('echo "$((6 * 7)) on $BERTH_NODE, $(stty size)"', /42 on n1, 50 120/);
    t.resize(90, 30);
    await t.type("until [ \"$(stty size)\" = '30 90' ]; do sleep 0.05; done; echo resized-$?", /resized-0/);
    await t.type("sh -c 'echo first-$$; exec sleep 1000'", /first-\d+/);
    await t.press("C-c", /\^C\s+\[node\]/);
    await t.type("echo interrupted-$?", /interrupted-130/);
    await t.type("sh -c 'echo second-$$; exec sleep 1000'", /second-\d+/);
    await t.press("C-z", /Stopped/);
    await t.type("kill -9 %1; disown -a; exit 7", /bash-[\d.]+[$#]\s*$/);
    await t.type('echo "code-$? $([ "$before" = "$(stty -g)" ] && echo restored)"', /code-7 restored/);
    t.close();
  });

  test("a program that ends at once is still seen, and berth exec -it has a terminal too", async () => {
    const job = await running(c.admin, { on: { hostname: "n1" } });
    const t = new Tmux(c, "exec");
    await t.type("berth run -it --cpus 0.1 -- tty; echo ran-$?", /^\/dev\/pts\/\d+\s+ran-0/m);
    await t.type(`berth exec -it ${job} -- sh -c 'stty size; read -r n; exit $n'; echo code-$?`, /^50 120/m);
    await t.type("9", /code-9/);
    t.close();
  });

  test("the shell outlasts its agent's restart, and closing the window cancels the job", async () => {
    const t = new Tmux(c, "close");
    await t.type(`berth run -it --name closing --on hostname=n2 --stop-grace 1h ${SHELL}`, /^\[node\]/m);
    await t.type("word=kept; (until [ -e back ]; do sleep 0.05; done; echo again-$?) &", /\[1\] \d+/);
    await c.agent("n2").kill();
    await t.shows(/broke; trying again/);
    await c.agent("n2").start();
    c.sandbox.write("back", "");
    await t.shows(/again-0/);
    await t.type("echo $word-$?", /kept-0/);
    t.close();
    expect(await outcome(c.admin, "closing")).toBe("cancelled");
  });

  test("a terminal that nobody attends hangs up", async () => {
    const stdin = { terminal: { rows: 24, columns: 80 }, patienceMs: 100 };
    const { job } = await c.admin.submit({ command: ["bash", "--norc"], cpus: 0.1, stdin, on: { hostname: "n1" } });
    const attempt = await until(async () => (await c.admin.job(job.id)).tasks[0]?.attempts.find((a) => a.endedAt));
    expect(attempt.message).toBe("nobody was at its terminal for 100ms");
  });
});

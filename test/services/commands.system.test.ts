import { expect } from "vitest";
import { ask, REPLICA, settled } from "../support/services.ts";
import { expectClearError, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

story(
  "a service is applied, looked at, scaled and ended from the command line",
  { agents: { n1: { blocks: 2 } } },
  async (c) => {
    const file = (fields = {}) => {
      const service = { type: "service", name: "web", port: "auto", commands: [`exec ${REPLICA.join(" ")}`] };
      return c.sandbox.write(
        "web.json",
        JSON.stringify({ ...service, resources: { cpu: 1, memory: "256MB" }, env: ["VERSION=1"], ...fields }),
      );
    };
    const said = async (...args) => (await c.berth(...args)).stdout;
    const url = `${c.server.url}/services/web/`;

    const run = c.launch(["run", "-f", file()]);
    await until(() => run.seen.stdout.includes("[0] version 1 listens"));
    expect(run.seen.stderr).toContain(`service web (job 1) is created, with 1 replica: ${url}`);
    expect(await c.berth("submit", "-f", file())).toMatchObject({
      stdout: "1\n",
      stderr: expect.stringContaining("is unchanged"),
    });
    expect(await said("apply", "-f", file({ auth: false }))).toContain("has its new settings");

    const second = c.launch(["run", "-f", file({ auth: false, env: ["VERSION=2"] })]);
    await until(() => second.seen.stdout.includes("[1] version 2 listens"));
    expect(second.seen.stderr).toContain("is rolling out version 2");
    second.child.kill("SIGINT");
    expect(await second.done).toMatchObject({ code: 130, stderr: expect.stringContaining("job 1 runs on") });

    expect(await said("scale", "web", "2")).toContain("/2 ready");
    await settled(c.admin, "web", 2);
    expect((await ask(url)).json().version).toBe("2");
    const [ps, show, nodes] = await Promise.all([said("ps"), said("show", "web"), said("nodes")]);

    expect(ps).toMatch(/web .* running +2\/2 ready/);
    expect(show).toContain(`${url} (needs no token)`);
    expect(show.match(/^ +\d +ready +2 +n1 +\d+/gm)).toHaveLength(2);
    expect(nodes).toMatch(/BLOCKS.*\nn1 .*iB +2\/2/);

    const batch = await submit(c.admin, { command: ["true"] });
    expectClearError(await c.berth("scale", String(batch), "2"), 1, /not a service/);
    run.child.kill("SIGINT");
    expect((await run.done).code).toBe(130);
    expect(await outcome(c.admin, 1)).toBe("cancelled");
    expect((await ask(url)).status).toBe(404);
  },
);

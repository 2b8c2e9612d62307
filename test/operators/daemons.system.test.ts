import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { needsThat } from "../support/needs.ts";
import { attemptsOf, expectClearError, outcome, story, submit } from "../support/stories.ts";

const QUIET = { env: { BERTH_LOG_LEVEL: "warn" } };

describe.runIf(needsThat(existsSync("/proc/self"), "/proc"))("daemons", () => {
  story("log alike, and fail where no directory can be made", { agents: { n1: {}, quiet: QUIET } }, async (cluster) => {
    const { admin, sandbox, server } = cluster;
    const job = await submit(admin, { command: ["true"], output: "/proc/berth/out", on: { hostname: "n1" } });
    expect(await outcome(admin, job)).toBe("failed");
    expect((await attemptsOf(admin, job))[0]?.message).toContain("/proc/berth");

    const serve = (name: string) => ["server", "--listen", "127.0.0.1:0", "--data-dir", sandbox.path(name)];
    const tokenFile = join(server.dataDir, "join.token");
    const [level, ...directories] = await Promise.all([
      sandbox.run(serve("a"), { env: { BERTH_LOG_LEVEL: "loud" } }),
      sandbox.run([...serve("b"), "--blobs", "/proc/berth"]),
      sandbox.run([...serve("c"), "--data-dir", "/proc/berth"]),
      sandbox.run(["agent", "--server", server.url, "--token-file", tokenFile, "--data-dir", "/proc/berth"]),
    ]);
    expectClearError(level, 2, /BERTH_LOG_LEVEL is "loud"; the levels are info, warn, error/);
    for (const { code, stderr } of directories) {
      expect(code).toBeGreaterThan(0);
      expect(stderr).toMatch(/\/proc\/berth.*no such file or directory/);
    }

    const logsOf = (name: string) => {
      const agent = cluster.agent(name);
      return [agent.log(), readFileSync(join(agent.dataDir, "launcher.log"), "utf8")];
    };
    for (const log of [server.log(), ...logsOf("n1")]) {
      const keys = Object.keys(JSON.parse(log.split("\n")[0]!));
      expect([...keys.slice(0, 4), keys.at(-1)]).toEqual(["level", "time", "pid", "hostname", "msg"]);
    }
    expect(logsOf("quiet").join("")).not.toContain('"level":"info"');
  });
});

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, statSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { needs, needsRoot, needsThat } from "../support/needs.ts";
import { TestNode } from "./test-node.ts";

const MIB = 1024 * 1024;
const HOLD_200_MIB = "head -c 200M /dev/zero | tail > /dev/null";

describe.runIf(needsRoot("to switch accounts and set limits") && needs("setpriv", "apt install util-linux"))(
  "a root agent",
  () => {
    const node = new TestNode();
    const { server } = node;
    const nobody = { unixUser: "nobody" };
    beforeAll(() => node.start());
    afterAll(() => node.destroy());

    it("runs a task as the user's account, with no way back", async () => {
      const { out } = await server.run(
        ["sh", "-c", 'id > /dev/stdout; echo "$USER"; grep -E "^(Uid|CapPrm)" /proc/$$/status'],
        nobody,
      );
      expect(out).toContain(`${execFileSync("id", ["nobody"])}nobody\n`);
      expect(out).toMatch(/Uid:\s+([1-9]\d*)\s+\1\s+\1\s+\1\nCapPrm:\s+0+\n/);
    });

    it("fails a task whose account does not exist", async () => {
      const exit = await server.run(["true"], { unixUser: "no-such-account" });
      expect(exit).toMatchObject({
        ending: "unstartable",
        message: expect.stringContaining('no account "no-such-account"'),
      });
    });

    it("opens the directory and the output file with the account's rights", async () => {
      const closed = node.path("closed");
      mkdirSync(closed, { mode: 0o700 });
      const denied = { ending: "unstartable", message: expect.stringContaining("permission denied") };
      expect(await server.run(["true"], { ...nobody, cwd: closed })).toMatchObject(denied);
      expect(await server.run(["true"], { ...nobody, output: `${closed}/out` })).toMatchObject(denied);
      expect(existsSync(`${closed}/out`)).toBe(false);
      await server.run(["echo", "hi"], { ...nobody, output: node.path("mine/out") });
      expect(statSync(node.path("mine/out"))).toMatchObject({
        uid: Number(execFileSync("id", ["-u", "nobody"])),
        size: 3,
      });
      const scratch = await server.run(["sh", "-c", 'touch f && cat "$DSTACK_MPI_HOSTFILE"'], {
        ...nobody,
        cwd: null,
        dialect: "dstack",
      });
      expect(scratch).toMatchObject({ exitCode: 0, out: "127.0.0.1\n" });
    });

    it("hands on the same environment, which only the task's own program loads", async () => {
      const env = {
        "BASH_FUNC_f%%": "() { :\n}",
        IFS: "x",
        Q: "'\"$(id)",
        LD_PRELOAD: "/none.so",
        USER: "u",
        HOME: "/h",
        PATH: "/usr/bin",
      };
      const entries = ({ out }: { out: string }) =>
        out
          .split("\0")
          .filter((entry) => !/^(BERTH_ATTEMPT_ID|_|SHLVL)=/.test(entry))
          .sort();
      const wrapped = await server.run(["env", "-0"], { ...nobody, env, memoryLimitBytes: 100 * MIB });
      expect(entries(wrapped)).toEqual(entries(await server.run(["env", "-0"], { env })));
      const { err } = await server.run(["true"], {
        ...nobody,
        env: { LD_PRELOAD: "/none.so" },
        memoryLimitBytes: 100 * MIB,
      });
      expect(err.match(/none\.so/g)?.length ?? 0).toBeLessThanOrEqual(1);
    });

    it("holds a task to its memory, and the next to its own", async ({ skip }) => {
      if (!needsThat(server.hellos[0]!.info.enforcesMemory, "a memory cgroup that root may divide")) skip();
      const exit = await server.run(["sh", "-c", `${HOLD_200_MIB}; sleep 1000`], {
        ...nobody,
        memoryLimitBytes: 50 * MIB,
      });
      expect(exit).toMatchObject({
        ending: "memory",
        message: expect.stringMatching(/more than its 50 ?Mi?B? of memory/),
      });
      expect(await server.run(["true"], { memoryLimitBytes: 50 * MIB })).toMatchObject({
        ending: "exited",
        exitCode: 0,
      });
      const withinLimit = await server.run(["sh", "-c", HOLD_200_MIB], { memoryLimitBytes: 1024 * MIB });
      expect(withinLimit).toMatchObject({ ending: "exited", exitCode: 0 });
      expect(withinLimit.peakMemoryBytes).toBeGreaterThan(200 * MIB);
    });
  },
);

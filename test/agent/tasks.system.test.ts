import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { needsThat } from "../support/needs.ts";
import { isAlive } from "../support/pids.ts";
import { until } from "../support/until.ts";
import { canRunAsNobody, IS_ROOT, type NodeOptions, TestNode, unstartable, variables } from "./test-node.ts";

const VARIANTS: [string, NodeOptions][] = [
  ["posix_spawn", {}],
  ["child_process", { env: { BERTH_AGENT_SPAWNER: "child_process" } }],
];
if (IS_ROOT && needsThat(canRunAsNobody(), "setpriv, and a Node that `nobody` can run")) {
  VARIANTS.push(["posix_spawn as an ordinary account", { asNobody: true }]);
}

describe.each(VARIANTS)("tasks under %s", (name, options) => {
  const node = new TestNode(options);
  const { server } = node;
  const isNative = name !== "child_process";
  beforeAll(() => node.start());
  afterAll(() => node.destroy());

  it("uses that way of starting programs", () => {
    expect(readFileSync(`${node.dataDir}/launcher.log`, "utf8")).toContain(`"spawner":"${name.split(" ")[0]}"`);
    expect(statSync(node.dataDir).mode & 0o777).toBe(0o700);
  });

  it("reports the exit code and both streams, without a final newline", async () => {
    const exit = await server.run(["sh", "-c", "printf out; printf err >&2; exit 3"]);
    expect(exit).toMatchObject({ ending: "exited", exitCode: 3, out: "out", err: "err" });
    expect(await server.run(["sh", "-c", "kill -SEGV $$"])).toMatchObject({ ending: "exited", exitCode: 139 });
    expect(await server.run(["true"])).toMatchObject({ exitCode: 0, stdout: null, stderr: null });
  });

  // Node's own child processes write to sockets, which cannot be opened by name.
  if (isNative) {
    it("keeps earlier output when a task opens /dev/stderr again", async () => {
      expect((await server.run(["sh", "-c", "echo a >&2; echo b > /dev/stderr"])).err).toBe("a\nb\n");
    });
  }

  it("starts a task with default signals, no input, no other files and a session of its own", async () => {
    const status = await server.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]);
    expect(status.out).toMatch(/^SigBlk:\s+0+\nSigIgn:\s+0+\n$/);
    const { out } = await server.run(["sh", "-c", "cat; ls /proc/$$/fd; cut -d' ' -f1,6 /proc/$$/stat"]);
    expect(out).toMatch(/^0\n1\n2\n(\d+) \1\n$/);
  });

  it("sets a gang's variables, and defaults for what the job lacks", async () => {
    const peers = [
      { node: "a", address: "10.0.0.1", gpus: 0 },
      { node: "b", address: "10.0.0.2", gpus: 1 },
    ];
    const gang = { gang: { masterPort: 29500, peers }, index: 1, taskCount: 2, gpus: ["1"] };
    const { out } = await server.run(["env", "-0"], { ...gang, env: { A: "b=c\n", CUDA_VISIBLE_DEVICES: "0,1" } });
    expect(variables(out)).toMatchObject({
      A: "b=c\n",
      BERTH_JOB_ID: "7",
      BERTH_NODE: "n1",
      BERTH_CPUS: "1",
      BERTH_GPUS: "1",
      CUDA_VISIBLE_DEVICES: "1",
      BERTH_RANK: "1",
      BERTH_NODE_ADDRESSES: "10.0.0.1,10.0.0.2",
      MASTER_ADDR: "10.0.0.1",
      MASTER_PORT: "29500",
      DSTACK_NODES_IPS: "10.0.0.1\n10.0.0.2",
      HOME: expect.stringMatching(/^\//),
      USER: expect.stringMatching(/./),
    });
    expect(out).not.toContain(server.token);
    const hostfile = await server.run(["sh", "-c", 'cat "$DSTACK_MPI_HOSTFILE"'], gang);
    expect(hostfile.out).toBe("10.0.0.1\n10.0.0.2 slots=1\n");
    expect(variables((await server.run(["env", "-0"])).out).CUDA_VISIBLE_DEVICES).toBe("");
  });

  it("passes an item as text", async () => {
    const item = "a dir/$(echo x) '{}'.tar.gz";
    const { out } = await server.run(["printf", "[%s]", "{}", "{/.}", "{#}"], {
      placeholders: true,
      item,
      position: 4,
    });
    expect(out).toBe(`[${item}][$(echo x) '{}'.tar][5]`);
    const printItem = ["printenv", "BERTH_ITEM"];
    expect((await server.run(printItem, { placeholders: true, item })).out).toBe(`${item}\n`);
    expect((await server.run(printItem, { placeholders: true, index: 9 })).out).toBe("9\n");
  });

  it("says why a task cannot start", async () => {
    writeFileSync(node.path("plain"), "echo no interpreter line", { mode: 0o644 });
    writeFileSync(node.path("my-script"), "echo no interpreter line", { mode: 0o755 });
    const failure = (exitCode: number | null, words: string) => ({ ...unstartable(words), exitCode });
    expect(await server.run(["my-script"])).toMatchObject(failure(127, '"my-script" was not found'));
    expect(await server.run([node.path("plain")])).toMatchObject(failure(126, "not executable"));
    expect(await server.run(["true"], { cwd: node.path("none") })).toMatchObject(failure(null, "--scratch"));
    expect(await server.run(["true"], { output: "/dev/null/x" })).toMatchObject(failure(null, "output file"));
    const long = await server.run(["true", "x".repeat(3_000_000)]);
    expect(long).toMatchObject(failure(126, "argument list too long"));
    expect((await server.run(["my-script"], { env: { PATH: node.root } })).out).toBe("no interpreter line\n");
  });

  it("gives a fresh scratch directory and removes it", async () => {
    const { out } = await server.run(["sh", "-c", "ls -A; mkdir d; touch d/f; chmod 500 d; pwd"], { cwd: null });
    expect(out.startsWith(node.path("tmp/"))).toBe(true);
    await until(() => !existsSync(out.trim()));
  });

  it("copies output to a file, which a restart appends to", async () => {
    const task = { cwd: node.root, output: "logs/%x-%j-%a-%N-{}-%%.txt", placeholders: true, index: 3 };
    const file = node.path("logs/demo-7-3-n1-3-%.txt");
    await server.run(["echo", "stale"], task);
    expect((await server.run(["echo", "one"], task)).out).toBe("one\n");
    await server.run(["sh", "-c", "echo two >&2"], { ...task, restartCount: 1 });
    expect(readFileSync(file, "utf8")).toBe("one\ntwo\n");
    for (const index of [1, 2])
      await server.run(["echo", `${index}`], { cwd: node.root, output: "all", index, taskCount: 2 });
    expect(readFileSync(node.path("all"), "utf8")).toBe("1\n2\n");
  });

  it("uploads long output before it reports the exit, trying again when that fails", async () => {
    server.uploadsToFail = 2;
    const exit = await server.run(["seq", "200000"]);
    expect(exit.stdout).toMatchObject({ bytes: 1_288_895, blob: expect.any(String) });
    expect(exit.out).toBe(Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join(""));
    server.order({ type: "forget", attempts: [exit.attempt] });
    await until(() => !existsSync(`${node.dataDir}/output/${exit.attempt}.stdout.0`));
  });

  it("streams output while a task runs", async () => {
    const gate = node.path("gate");
    const { attempt, stream } = await server.startScript(
      `echo first; until [ -e ${gate} ]; do sleep 0.02; done; printf last`,
    );
    const [now, unknown] = [server.stream(attempt, { offset: 2, follow: false }), server.stream(999, { follow: true })];
    await until(() => now.ended && unknown.ended);
    writeFileSync(gate, "");
    await until(() => stream.ended);
    expect([now.text, unknown.text, stream.text]).toEqual(["rst\n", "", "first\nlast"]);
  });

  it("reports an exit only when the whole tree is gone, and spares its neighbour's", async () => {
    const orphan = `(${isNative ? "env -i " : ""}setsid sleep 1000 >/dev/null 2>&1 & printf '%s ' $!)`;
    const neighbour = await server.startScript(`${orphan}; echo; exec sleep 1000`);
    const { out, ending } = await server.run(["sh", "-c", `${orphan}; sleep 1000 & echo $!`]);
    expect(ending).toBe("exited");
    expect(out.trim().split(" ").map(Number).map(isAlive)).toEqual([false, false]);
    expect(isAlive(Number(neighbour.line))).toBe(true);
    server.order({ type: "stop", attempt: neighbour.attempt, graceMs: 600_000 });
    expect(await server.exit(neighbour.attempt)).toMatchObject({ ending: "stopped", exitCode: 143 });
    expect(isAlive(Number(neighbour.line))).toBe(false);
  });

  it("lets a child use the grace after its parent has gone, and never calls that a plain exit", async () => {
    const child = `trap 'sleep 0.3; echo saved; exit' TERM; echo ready; while :; do sleep 0.02; done`;
    const { attempt } = await server.startScript('trap "exit 0" TERM; sh -c "$CHILD" & wait', {
      env: { CHILD: child },
    });
    server.order({ type: "stop", attempt, graceMs: 600_000 });
    expect(await server.exit(attempt)).toMatchObject({ ending: "stopped", exitCode: 0, out: "ready\nsaved\n" });
  });

  it("kills what ignores SIGTERM, and keeps time limits", async () => {
    const { attempt } = await server.startScript("trap '' TERM; echo ready; sleep 1000");
    server.order({ type: "stop", attempt, graceMs: 50 });
    expect(await server.exit(attempt)).toMatchObject({ ending: "stopped", exitCode: 137 });
    expect(await server.run(["sleep", "1000"], { timeLimitMs: 50 })).toMatchObject({ ending: "timeout" });
  });
});

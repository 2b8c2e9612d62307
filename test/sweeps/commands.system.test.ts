import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { credentials, jsonOf, shell, stdoutOf, useCluster } from "../cli/shared.ts";
import { needsRoot } from "../support/needs.ts";
import { expectClearError } from "../support/stories.ts";
import { until } from "../support/until.ts";

const cluster = useCluster({ agents: { n1: { cpus: 16, memory: "4G" }, n2: { cpus: 16, memory: "4G" } } });
const { sandbox } = cluster;
const berth = (line: string, ...more: string[]) => cluster.berth(...line.split(" "), ...more);
const bytesOf = (name: string) => readFileSync(Buffer.from(sandbox.path(name), "latin1")).toString("latin1");
const job = (ref: number | string) => cluster.admin.job(ref);

describe.concurrent("sweeps", () => {
  test("file names arrive byte for byte, directly and through the wrapper that joins a cgroup", async () => {
    const names = ["new\nline", '"it\'s" $x', "caf\xe9 \xff\x81\xed\xb2\x80", "\xc3\xa9\xc3"];
    sandbox.write("names", Buffer.from(names.join("\0"), "latin1"));
    const echo = `sh -c 'printf "%s|%s|%s" "$1" "$2" "$BERTH_ITEM"' sh {} $'\\xfe'`;
    const runs = ["1", "2"].map(
      (cpus) =>
        `"$BERTH" run --name raw${cpus} --cpus ${cpus} -0 --each-line names --output 'raw${cpus}/{}/out' -- ${echo}`,
    );
    await stdoutOf(shell(sandbox, `${runs.join(" && ")} && "$BERTH" tasks raw1 --csv > raw.csv`, credentials(cluster)));
    for (const name of names)
      for (const run of ["raw1", "raw2"]) expect(bytesOf(`${run}/${name}/out`)).toBe(`${name}|\xfe|${name}`);
    expect(bytesOf("raw.csv")).toContain(`3,${names[2]},succeeded`);
  });

  test("rows times a grid: each task gets its values, and the list shows them", async () => {
    sandbox.write("doses.csv", "\uFEFFsample id;state\r\n=A1;x y\r\nb;z\r\n;\r\n");
    const script = 'echo "$1/$BERTH_PARAM_state/$BERTH_PARAM_seed"';
    const out = await stdoutOf(
      berth("run --name doses --each-row doses.csv --each seed=1,2 -- sh -c", script, "sh", "{sample id}"),
    );
    expect(out.trim().split("\n").sort()).toEqual(["[1] =A1/x y/1", "[2] =A1/x y/2", "[3] b/z/1", "[4] b/z/2"]);
    expect(await stdoutOf(berth("tasks doses --task 2-3"))).toMatch(
      /^TASK.*\n +2 .*sample id==A1 state=x y seed=2\n +3 .*\n$/,
    );
    expect(await stdoutOf(berth("tasks doses --csv"))).toMatch(
      /^task,sample id,parameter_state,seed,state,.*peak_memory_bytes\n1,'=A1,x y,1,succeeded,/,
    );
  });

  test("a dry run and a refusal need no cluster", async () => {
    const offline = (line: string, input?: string) => sandbox.run(line.split(" "), { input });
    const printed = await stdoutOf(
      offline("run --dry-run -0 --each-line - --each n=1,a\\,b -- cp {} {.}{n}", "x\ny.txt"),
    );
    expect(printed).toBe("cp $'x\\ny.txt' $'x\\ny1'\ncp $'x\\ny.txt' $'x\\nya,b'\n");
    expectClearError(
      await offline("run --each-row - -- echo {rate}", "lr\n1\n"),
      2,
      /\{rate\} names no column.*\{lr\}/,
    );
    expect((await offline("run --dry-run --each lr=1,2 --env RATE={lr} -- train")).stderr).toMatch(
      /\{lr\} is not replaced in the variable RATE.*BERTH_PARAM_lr/,
    );
    const service = "type: service\nname: web\nport: auto\ncommand: [serve]\n";
    expect(await jsonOf(offline("submit --dry-run --json -f -", service))).toMatchObject([
      { type: "service", spec: { name: "web" } },
    ]);
    expectClearError(await offline("submit --each lr= -- true"), 2, /no values/);
    expect(existsSync(sandbox.env.BERTH_HOME!)).toBe(false);
  });

  test("after its last allowed failure a file's job starts no more, until a retry", async () => {
    const file = `type: task\nname: frail\neach: {n: [1, 2, 3, 4.0]}\nmax_parallel: 1\nmax_failures: 2\nsignal: usr2@30\ncommand: [test, -e, ${sandbox.path("mended")}]`;
    const { code, stderr } = await berth("run -f", sandbox.write("frail.yaml", file));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/reached --max-failures 2.*task 2 \(n=2\) failed/s)]);
    expect(await job("frail")).toMatchObject({ warning: { signal: "SIGUSR2", leadMs: 30_000 } });
    expect(await cluster.admin.tasks("frail", { state: ["cancelled"] })).toMatchObject([
      { index: 3 },
      { parameters: { n: "4.0" } },
    ]);
    sandbox.write("mended", "");
    await cluster.admin.retry("frail");
    await until(async () => (await job("frail")).counts.succeeded === 4);
  });

  test("every rank is warned of a limit that was changed while its agent was away", async () => {
    const script = `trap 'touch warned-$BERTH_RANK; exit 0' USR1; touch ready-$BERTH_RANK; while :; do sleep 0.05; done`;
    const agent = await cluster.addAgent("n3", { cpus: 1, label: ["pair=yes"] });
    await cluster.addAgent("n4", { cpus: 1, label: ["pair=yes"] });
    const warning = { signal: "SIGUSR1", leadMs: 3_599_000 } as const;
    const gang = { name: "pair", nodes: 2, on: { pair: "yes" }, cwd: sandbox.dir, timeLimitMs: 7_200_000, warning };
    await cluster.admin.submit({ ...gang, command: ["sh", "-c", script] });
    await until(() => [0, 1].every((rank) => existsSync(sandbox.path(`ready-${rank}`))));
    await agent.kill();
    expect(await stdoutOf(berth("change pair --time -1h"))).toMatch(/\(pair\): time limit 1h\n/);
    await agent.start();
    await until(async () => (await job("pair")).state === "succeeded");
    expect([0, 1].map((rank) => existsSync(sandbox.path(`warned-${rank}`)))).toEqual([true, true]);
  });

  test("jobs are suspended, changed and resumed by selection, and only by those who may", async () => {
    const [owner, other] = await Promise.all([cluster.addUser("owner"), cluster.addUser("other")]);
    const waiting = { command: ["true"], array: "1-3", on: { nowhere: "yes" } };
    await owner.submit({ ...waiting, timeLimitMs: 60_000 });
    const { job: unlimited } = await owner.submit(waiting);
    const bystander = (await other.submit(waiting)).job;
    expect(await jsonOf(berth("suspend --user owner --json"))).toMatchObject([
      { suspended: true },
      { suspended: true },
    ]);
    const changed = await berth("change --user owner --state suspended --time +1h --max-parallel 2 --json");
    expect(changed).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`job ${unlimited.id} has no time limit`),
    });
    expect(JSON.parse(changed.stdout)).toMatchObject([{ timeLimitMs: 3_660_000, maxParallel: 2 }]);
    expect(await jsonOf(berth("resume --state suspended --json"))).toMatchObject([
      { state: "pending" },
      { state: "pending" },
    ]);
    await expect(owner.change(bystander.id, { priority: 1 })).rejects.toMatchObject({ code: "forbidden" });
    await expect(owner.change(unlimited.id, {})).rejects.toMatchObject({ code: "invalid" });
  });

  test.runIf(needsRoot("to set limits"))(
    "show compares use with the request, and advises a task killed for memory",
    async () => {
      const hungry = { name: "hungry", memory: 32 * 2 ** 20, command: ["sh", "-c", "head -c 200M /dev/zero | tail"] };
      await cluster.admin.submit(hungry);
      await cluster.admin.submit({ ...hungry, name: "modest", command: ["sleep", "1"] });
      await until(async () => (await job("hungry")).endedAt && (await job("modest")).endedAt);
      expect(await stdoutOf(berth("show hungry"))).toContain(
        "it was killed for memory at the limit of 32MiB; try --memory 64MiB",
      );
      expect(await stdoutOf(berth("show modest"))).toMatch(
        /CPU time .*% of the 1 CPU asked for\npeak memory .*% of the 32MiB asked for/,
      );
    },
  );
});

import { describe, expect, test } from "vitest";
import { readable, Transcript } from "../../web/api/transcript.ts";
import { until } from "../support/until.ts";
import { stdoutOf, useCluster } from "./shared.ts";

const cluster = useCluster({ agents: { n1: { cpus: 4 }, n2: { cpus: 4 } } });
const { sandbox } = cluster;
const waitFor = (file: string) => `until [ -e ${sandbox.path(file)} ]; do sleep 0.05; done`;

describe.concurrent("PYTHONUNBUFFERED", () => {
  const show = "echo is-$PYTHONUNBUFFERED.";

  test("is set for a task, unless the job sets it", async () => {
    expect(await stdoutOf(cluster.berth("run", "--", "sh", "-c", show))).toBe("is-1.\n");
    expect(await stdoutOf(cluster.berth("run", "--env", "PYTHONUNBUFFERED=", "--", "sh", "-c", show))).toBe("is-.\n");
  });

  test("is not set for a batch script", async () => {
    sandbox.write("job.sh", `#!/bin/sh\n#SBATCH -J plain\n${show}\n`);
    await stdoutOf(cluster.berth("slurm", "sbatch", "--wait", "job.sh"));
    expect(await stdoutOf(cluster.berth("logs", "plain"))).toBe("is-.\n");
  });
});

describe.concurrent("a progress bar shows while its task runs", () => {
  const bar = (rank: string, gate: string) =>
    `printf '\\r%s at 10' $${rank}; ${waitFor(gate)}; printf '\\r%s at 100\\r\\n' $${rank}`;
  const drawings = (text: string) => text.split(/[\r\n]/).filter((part) => part.includes(" at "));

  test.for([
    ["array", ["--array", "0-1"]],
    ["gang", ["--nodes", "2"]],
  ])("in run, logs -f and the page, for one %s", async ([name, flags]) => {
    const run = cluster.launch(["run", "--name", name, ...flags, "--", "sh", "-c", bar("BERTH_TASK_INDEX", name)]);
    await until(() => drawings(run.seen.stdout).length === 2);
    const logs = cluster.launch(["logs", "-f", name]);
    await until(() => drawings(logs.seen.stdout).length === 2);

    const transcript = new Transcript(true, () => {});
    const onPage = () => transcript.pieces.filter(({ kind }) => kind === "stdout").map(({ text }) => readable(text));
    for await (const frame of cluster.admin.follow(name, { output: true })) {
      if (frame.type === "output") transcript.add(frame);
      if (onPage().length === 2) break;
    }
    expect(onPage().sort()).toEqual(["0 at 10", "1 at 10"]);

    sandbox.write(name, "");
    for (const text of [await stdoutOf(run.done), await stdoutOf(logs.done)]) {
      expect(drawings(text).sort()).toEqual(["[0] 0 at 10", "[0] 0 at 100", "[1] 1 at 10", "[1] 1 at 100"]);
      for (const line of text.trimEnd().split("\n")) expect(new Set(line.match(/\[\d\]/g)).size).toBe(1);
    }
  });

  test("in srun --label", async () => {
    const run = cluster.launch(["slurm", "srun", "-n", "2", "-l", "sh", "-c", bar("SLURM_PROCID", "srun")]);
    await until(() => drawings(run.seen.stdout).length === 2);
    sandbox.write("srun", "");
    expect(drawings(await stdoutOf(run.done)).sort()).toEqual([
      "0: 0 at 10",
      "0: 0 at 100",
      "1: 1 at 10",
      "1: 1 at 100",
    ]);
  });
});

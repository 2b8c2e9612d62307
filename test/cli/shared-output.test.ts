import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { until } from "../support/until.ts";
import { stdoutOf, useCluster } from "./shared.ts";

const cluster = useCluster({ agents: { n1: { cpus: 8 }, n2: { cpus: 8 } } });
const { sandbox } = cluster;
const read = (file: string) => readFileSync(sandbox.path(file), "utf8");

/** Like Python without a buffer, it writes a line's text and its end apart. */
const TALK = 'for n in $(seq 30); do printf "line $n"; sleep 0.02; echo; done';
const TALKED_TWICE = Array.from({ length: 60 }, (_, n) => `line ${(n % 30) + 1}`).sort();

describe.concurrent("two tasks that share a file do not cut each other's lines", () => {
  test.for([
    ["array", ["run", "--array", "0-1", "--output", "array.log", "--", "sh", "-c", TALK]],
    ["gang", ["run", "--nodes", "2", "--output", "gang.log", "--", "sh", "-c", TALK]],
    ["sbatch", ["slurm", "sbatch", "--wait", "--array=0-1", "--output=sbatch.log", `--wrap=${TALK}`]],
    ["srun", ["slurm", "srun", "-n", "2", "--output=srun.log", "sh", "-c", TALK]],
  ] as const)("%s", async ([name, args]) => {
    await stdoutOf(cluster.berth(...args));
    expect(read(`${name}.log`).trimEnd().split("\n").sort()).toEqual(TALKED_TWICE);
  });
});

describe.concurrent("an unfinished line shows while its task runs, and nothing is added or lost at its end", () => {
  test.for([
    ["run", ["run", "--array", "0-1", "--output", "run.asked", "--"]],
    ["srun", ["slurm", "srun", "-n", "2", "--output=srun.asked"]],
  ] as const)("%s", async ([name, args]) => {
    const script = `printf '?'; until [ -e ${sandbox.path(`${name}.answer`)} ]; do sleep 0.05; done; printf '!'`;
    const run = cluster.launch([...args, "sh", "-c", script]);
    await until(() => read(`${name}.asked`) === "??");
    sandbox.write(`${name}.answer`, "");
    await stdoutOf(run.done);
    expect(read(`${name}.asked`)).toBe("??!!");
  });
});

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { TestCluster } from "../test/support/cluster.ts";
import type { TestSlurm } from "../test/support/slurm.ts";
import { type Benchmark, berth, NO_SLURM, type Report, verify, verifyHistory } from "./benchmark.ts";
import { bareNode, slurmShell, untilSlurmIsIdle } from "./peers.ts";
import { type Contender, race, secondsFor } from "./samples.ts";

const SLOTS = 16;
const TELL_TIME = "date +%s%N";

async function wholeCommand(cluster: TestCluster, repeats: number): Promise<Report> {
  const node = bareNode(cluster.sandbox, repeats);
  const measure = async (): Promise<number> => 1000 * (await secondsFor(() => berth(cluster, "run", "--", "true")));
  const run = { name: "berth run -- true", repeats, measure };
  const { rows, medianOf } = await race("ms", [node, run], 1);
  const value = medianOf(run) / medianOf(node);
  return {
    title: "One command, from its start to its exit",
    rows,
    notes: [],
    targets: [{ what: "berth run against node -e 0, in time", value, bound: "at most", limit: 3 }],
  };
}

/** `run` submits `TELL_TIME`, and returns what that printed. */
function delayOf(name: string, repeats: number, run: () => Promise<string>): Contender {
  let turn = 0;
  const measure = async (): Promise<number> => {
    // Slurm works in ticks of a second. Pauses of different lengths keep the runs from falling into step with them.
    await sleep(100 + ((turn++ * 382) % 1000));
    const submittedAtMs = Date.now();
    const delayMs = Number(await run()) / 1e6 - submittedAtMs;
    verify(delayMs > 0, `${name}'s task did not tell the time`);
    return delayMs;
  };
  return { name, repeats, measure };
}

async function runOnBerth({ admin }: TestCluster): Promise<string> {
  const { job } = await admin.submit({ command: ["sh", "-c", TELL_TIME] });
  let printed = "";
  for await (const frame of admin.follow(job.id, { output: true }))
    if (frame.type === "output") printed += Buffer.from(frame.data, "base64");
  return printed;
}

async function runOnSlurm(slurm: TestSlurm): Promise<string> {
  const id = Number(await slurmShell(slurm, `exec sbatch --parsable --wrap '${TELL_TIME}'`));
  await untilSlurmIsIdle(slurm);
  return readFileSync(slurm.sandbox.path(`slurm-${id}.out`), "utf8");
}

async function untilStart(cluster: TestCluster, slurm: TestSlurm | undefined, repeats: number): Promise<Report> {
  const own = delayOf("Berth", repeats, () => runOnBerth(cluster));
  const peers = slurm ? [delayOf("Slurm", repeats, () => runOnSlurm(slurm))] : [];
  const { rows, medianOf } = await race("ms", [own, ...peers], 1);
  return {
    title: "From submission to start, on an idle cluster",
    rows,
    notes: slurm ? [] : [NO_SLURM],
    targets: peers.map((peer) => ({
      what: "Slurm's delay against Berth's",
      value: medianOf(peer) / medianOf(own),
      bound: "at least",
      limit: 30,
    })),
  };
}

export const latency: Benchmark = async (lab, quick) => {
  const [commands, starts] = quick ? [1, 1] : [31, 7];
  const cluster = await lab.cluster({ agents: { n1: { cpus: SLOTS } } });
  const reports = [await wholeCommand(cluster, commands), await untilStart(cluster, await lab.slurm(SLOTS), starts)];
  await cluster.server.restart();
  verify((await verifyHistory(cluster)) === commands + starts, "the history does not have each task once");
  return reports;
};

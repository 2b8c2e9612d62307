import type { TestCluster } from "../test/support/cluster.ts";
import type { TestSlurm } from "../test/support/slurm.ts";
import { type Benchmark, berth, NO_SLURM, verify } from "./benchmark.ts";
import { slurmShell } from "./peers.ts";
import { type Contender, figure, race, secondsFor } from "./samples.ts";

const CLIENTS = 50;

/** Each client waits for one job's id before it submits the next. */
function rateOf(name: string, repeats: number, each: number, clients: (() => Promise<unknown>)[]): Contender {
  const submitInTurn = async (submit: () => Promise<unknown>): Promise<void> => {
    for (let job = 0; job < each; job++) await submit();
  };
  const measure = async (): Promise<number> =>
    (each * clients.length) / (await secondsFor(() => Promise.all(clients.map(submitInTurn))));
  return { name, repeats, measure };
}

/** Shell loops, which start a program at less cost than this process would. */
function sbatchRate(slurm: TestSlurm, repeats: number, each: number): Contender {
  const loop = `for job in $(seq ${each}); do sbatch -Q -o /dev/null --wrap true; done`;
  const script = `for client in $(seq ${CLIENTS}); do ${loop} & done; wait`;
  let submitted = 0;
  const measure = async (): Promise<number> => {
    const seconds = await secondsFor(() => slurmShell(slurm, script));
    const queued = Number(await slurmShell(slurm, "squeue -h -o %i | wc -l"));
    submitted += each * CLIENTS;
    verify(queued === submitted, `Slurm queued ${queued} of ${submitted} jobs`);
    return (each * CLIENTS) / seconds;
  };
  return { name: "sbatch", repeats, measure };
}

/** Kills the server first, so that only what it had stored can answer. */
async function verifyQueued(cluster: TestCluster, submitted: number): Promise<void> {
  await cluster.server.restart();
  const [root] = await cluster.admin.queues();
  verify(root?.jobs === submitted, `Berth stored ${root?.jobs} of ${submitted} jobs`);
}

export const submissions: Benchmark = async (lab, quick) => {
  const [repeats, bySdk, bySbatch] = quick ? [1, 2, 1] : [3, 200, 10];
  const cluster = await lab.cluster({});
  const users = await Promise.all(Array.from({ length: CLIENTS }, (_, number) => cluster.addUser(`u${number}`)));
  const calls = users.map((user) => () => user.submit({ command: ["true"] }));
  const commands = users.slice(0, quick ? 2 : CLIENTS).map(() => () => berth(cluster, "submit", "--", "true"));
  const sdk = rateOf("The SDK", repeats, bySdk, calls);
  const slurm = await lab.slurm(1);
  // It still queues jobs, and like the server without nodes it starts none.
  if (slurm) await slurmShell(slurm, "scontrol update PartitionName=main State=DOWN");
  const peers = slurm ? [sbatchRate(slurm, repeats, bySbatch)] : [];
  const { rows, medianOf } = await race("Jobs a second", [...peers, sdk, rateOf("berth submit", 1, 1, commands)]);
  await verifyQueued(cluster, repeats * bySdk * CLIENTS + commands.length);
  return {
    title: `Separate jobs from ${CLIENTS} clients`,
    rows,
    notes: [
      `A run has ${figure(bySdk * CLIENTS)} jobs through the SDK, and ${figure(bySbatch * CLIENTS)} through sbatch.`,
      ...(slurm ? [] : [NO_SLURM]),
    ],
    targets: peers.map((peer) => ({
      what: "The SDK's rate against sbatch's",
      value: medianOf(sdk) / medianOf(peer),
      bound: "at least",
      limit: 20,
    })),
  };
};

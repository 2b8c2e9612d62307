import type { Berth } from "../src/client/index.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { type Benchmark, type Report, residentMib, verify } from "./benchmark.ts";
import { type Crowd, gatherCrowd } from "./crowd.ts";
import { FULL_SIZE } from "./load.ts";
import { bareNode, rateOf, XARGS } from "./peers.ts";
import { PretendAgents, plainNodes } from "./pretend.ts";
import { type Contender, figure, interleave, median, percentile, race, secondsFor, summary } from "./samples.ts";

const [AGENTS, SLOTS] = [16, 64];
const ARRAYS = 10;

/** What "flat" is taken to mean. */
const MOST_GROWTH = 1.25;

/** While pages are read, tasks end and others take their place at this pace. */
const CHURN = { tasks: 2, everyMs: 100 };

interface Lives {
  report: Report;
  /** After each array. */
  residentMibs: number[];
}

/** Kills the server at the end, so that only what it had stored can answer. */
async function verifyStored(cluster: TestCluster, tasks: number): Promise<void> {
  await cluster.server.restart();
  const succeeded = (await cluster.admin.jobs()).reduce((total, { counts }) => total + counts.succeeded, 0);
  const attempts = (await cluster.admin.usage()).reduce((total, use) => total + use.attempts, 0);
  verify(
    succeeded === tasks && attempts === tasks,
    `of ${tasks} tasks, ${succeeded} succeeded in ${attempts} attempts`,
  );
}

async function wholeLives(cluster: TestCluster, agents: PretendAgents, tasks: number, quick: boolean): Promise<Lives> {
  const { admin, sandbox } = cluster;
  const nodes = plainNodes(AGENTS, SLOTS);
  await agents.join(nodes);
  const residentMibs: number[] = [];
  const run = async (): Promise<unknown> =>
    admin.wait((await admin.submit({ command: ["true"], array: `1-${tasks}` })).job.id);
  const measure = async (): Promise<number> => {
    const seconds = await secondsFor(run);
    residentMibs.push(residentMib(cluster));
    return tasks / seconds;
  };
  const own = { name: "Berth", repeats: ARRAYS, measure };
  const xargs = rateOf(XARGS, sandbox, { tasks: quick ? 100 : 3000, slots: 16, repeats: quick ? 1 : 5 });
  const { rows, medianOf } = await race("Tasks a second", [xargs, own]);
  verify(agents.starts === ARRAYS * tasks, `the agents were told to start ${agents.starts} tasks`);
  agents.close();
  await verifyStored(cluster, ARRAYS * tasks);
  for (const { name } of nodes) await admin.removeNode(name);
  const value = medianOf(own) / medianOf(xargs);
  const report: Report = {
    title: `Arrays of ${figure(tasks)} tasks on ${AGENTS} agents of ${SLOTS} slots that only pretend to run them`,
    rows,
    notes: [`That is ${figure(1000 / medianOf(own), 3)} ms for each task.`],
    targets: [{ what: "Berth's rate against xargs", value, bound: "at least", limit: 8 }],
  };
  return { report, residentMibs };
}

/** Each request is another user's, and about another job. */
async function firstPages(cluster: TestCluster, { users, jobs, array }: Crowd, repeats: number): Promise<Report> {
  let turn = 0;
  const timed = (name: string, ask: (user: Berth, job: number) => Promise<unknown>): Contender => {
    const next = (): Promise<unknown> => ask(users[++turn % users.length] as Berth, jobs[turn % jobs.length] as number);
    return { name, repeats, measure: async () => 1000 * (await secondsFor(next)) };
  };
  const pages = [
    timed("ps", async (user) => verify((await user.jobs({ live: true })).length > 0, "ps listed nothing")),
    timed("show, of a waiting job", (user, job) => user.job(job)),
    timed("show, of the array", (user) => user.job(array)),
    timed("show, of an ended array", (user) => user.job(1 + (turn % ARRAYS))),
    timed("why", (user, job) => user.why(job)),
  ];
  const [node = [], ...samples] = await interleave([bareNode(cluster.sandbox, Math.ceil(repeats / 5)), ...pages]);
  const tails = samples.map((each) => percentile(each, 0.99));
  const rows = pages.map(({ name }, at) => {
    const tail = tails[at] ?? Number.NaN;
    return [name, summary(samples[at] ?? [], 1), figure(tail, 1), figure(tail / median(node), 2)];
  });
  const value = Math.max(...tails) / median(node);
  return {
    title: "First pages under that load",
    rows: [["", "ms", "99th percentile", "Against node -e 0"], ["node -e 0", summary(node, 1), "", ""], ...rows],
    notes: [`Requests of each kind: ${repeats}.`],
    targets: [{ what: "The worst 99th percentile against node -e 0", value, bound: "at most", limit: 3 }],
  };
}

function memory(residentMibs: number[], tasks: number, peakMib: number, share: number): Report {
  // The heap is still growing to its working size during the first array.
  const [early, late] = [residentMibs.slice(1, 4), residentMibs.slice(-3)];
  const load = `${figure(FULL_SIZE.nodes * share)} nodes and ${figure(FULL_SIZE.waiting * share)} waiting jobs`;
  return {
    title: "The server's resident memory",
    rows: [
      ["", "MiB"],
      [`After ${figure(2 * tasks)} to ${figure(4 * tasks)} finished tasks`, summary(early)],
      [`After ${figure((ARRAYS - 2) * tasks)} to ${figure(ARRAYS * tasks)}`, summary(late)],
      [`The most with ${load}, and an array of ${figure(1e6 * share)} waiting`, figure(peakMib)],
    ],
    notes: [],
    targets: [
      { what: "Late against early", value: median(late) / median(early), bound: "at most", limit: MOST_GROWTH },
      { what: "The most under load, in GiB", value: peakMib / 1024, bound: "at most", limit: 1 },
    ],
  };
}

/** One store serves three reports: the million tasks whose rate is measured are the history under which pages are read. */
export const scale: Benchmark = async (lab, quick) => {
  const [share, tasks, requests] = quick ? [0.01, 200, 2] : [1, 100_000, 200];
  const cluster = await lab.cluster({});
  const [few, many] = [new PretendAgents(cluster.server, () => 0), new PretendAgents(cluster.server)];
  for (const agents of [few, many]) lab.defer(() => agents.close());
  const { report, residentMibs } = await wholeLives(cluster, few, tasks, quick);

  const crowd = await gatherCrowd(cluster, many, share);
  const churn = setInterval(() => many.finish(CHURN.tasks), CHURN.everyMs);
  const pages = await firstPages(cluster, crowd, requests).finally(() => clearInterval(churn));
  verify(many.trouble === undefined, `an agent lost its connection: ${many.trouble}`);
  return [report, memory(residentMibs, tasks, residentMib(cluster, "peak"), share), pages];
};

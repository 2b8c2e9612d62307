import { Random } from "../sim/engine/random.ts";
import type { Berth } from "../src/client/index.ts";
import type { TestCluster } from "../test/support/cluster.ts";
import { verify } from "./benchmark.ts";
import { DAY_MS, FULL_SIZE, MINUTE_MS, nodeOf, queueOf, queuesFor, reservationOf, specOf, WINDOW } from "./load.ts";
import type { PretendAgents } from "./pretend.ts";

const REQUESTS_AT_ONCE = 100;

/** So that enough still wait once some have started during the measurement. */
const SPARE = 1.05;

export interface Crowd {
  users: Berth[];
  /** The last that were submitted, which wait. */
  jobs: number[];
  array: number;
}

async function reserve({ admin }: TestCluster, count: number): Promise<void> {
  for (let number = 0; number < count; number++) {
    const { name, hosts, firstInMs } = reservationOf(number, count);
    const start = new Date(Math.ceil((Date.now() + firstInMs) / MINUTE_MS) * MINUTE_MS);
    const until = new Date(start.getTime() + (WINDOW.days - 1) * DAY_MS).toISOString();
    const repeat = { cron: `${start.getUTCMinutes()} ${start.getUTCHours()} * * *`, timeZone: "UTC", until };
    await admin.reserve({ name, hosts, start: start.toISOString(), durationMs: WINDOW.durationMs, repeat });
  }
}

/** Brings `share` of the full load to a server, all of it through its API and its agents' sockets. */
export async function gatherCrowd(cluster: TestCluster, agents: PretendAgents, share: number): Promise<Crowd> {
  const sized = <T>(full: number, make: (number: number) => T): T[] =>
    Array.from({ length: full * share }, (_, number) => make(number));
  const random = new Random(1);
  const shapes = sized(FULL_SIZE.shapes, (shape) => specOf(shape, random));
  await agents.join(sized(FULL_SIZE.nodes, (number) => nodeOf(number + 1)));
  await cluster.admin.applyQueues(queuesFor(FULL_SIZE.nodes * share));
  await reserve(cluster, FULL_SIZE.reservations * share);
  const users = await Promise.all(sized(FULL_SIZE.users, (number) => cluster.addUser(`u${number}`)));

  const jobs: number[] = [];
  const startsBefore = agents.starts;
  let turn = 0;
  const submitInTurn = async (): Promise<void> => {
    while (jobs.length - (agents.starts - startsBefore) < FULL_SIZE.waiting * share * SPARE) {
      const user = turn++ % users.length;
      const spec = { ...shapes[random.int(0, shapes.length - 1)], queue: queueOf(user) };
      jobs.push((await (users[user] as Berth).submit(spec)).job.id);
    }
  };
  await Promise.all(Array.from({ length: Math.min(users.length, REQUESTS_AT_ONCE) }, submitInTurn));
  const array = `1-${Math.round(1_000_000 * share * SPARE)}`;
  const { job } = await cluster.admin.submit({ ...shapes[2], queue: queueOf(2), array });

  const [root] = await cluster.admin.queues();
  verify(root?.jobs === jobs.length + 1, `the server has ${root?.jobs} of ${jobs.length + 1} jobs`);
  const waiting = await cluster.admin.jobs({ state: ["pending"] });
  return { users, jobs: waiting.map(({ id }) => id), array: job.id };
}

import { once } from "node:events";
import { connect } from "node:net";
import { serviceSpec, settled } from "../../../test/support/services.ts";
import { type HeavyUser, times } from "../heavy-user.ts";
import { HEAVY_USER, type Load, NOWHERE } from "../load.ts";

const CALLERS = 100;
const BACKLOG = 10_000;
const CONNECTIONS = 5_000;

/** Jobs differ in their memory, so that the scheduler cannot treat them as one. */
function submitOne(user: HeavyUser, number: number): Promise<void> {
  const spec = { name: `j${number}`, command: ["true"], memory: 2 ** 20 * (1 + (number % 1000)), on: NOWHERE };
  return user.send("POST /v1/jobs", JSON.stringify(spec));
}

async function fillBacklog(user: HeavyUser): Promise<void> {
  let submitted = 0;
  await times(50, async () => {
    while (submitted < BACKLOG * user.plan.share) await submitOne(user, submitted++);
  });
  await user.berth.submit({ name: "array", command: ["true"], array: "1-1000000", on: NOWHERE });
}

/** Each cancel names 1,000 jobs. Once they have ended, the server must look them up in its store. */
async function cancelBacklog(user: HeavyUser): Promise<void> {
  const ids = (await user.berth.jobs({ user: HEAVY_USER, limit: BACKLOG })).map(({ id }) => id);
  const some = (number: number): number[] => ids.slice((number * 1000) % ids.length).slice(0, 1000);
  await user.flood("cancels", 20, (number) =>
    user.send("POST /v1/jobs/cancel", JSON.stringify({ jobs: some(number) })),
  );
}

async function readBacklog(user: HeavyUser): Promise<void> {
  const paths = {
    ps: "jobs?limit=10000",
    searches: "jobs?search=nothing",
    why: "jobs/array/why",
    tasks: "jobs/array/tasks?limit=10000",
    events: "events?limit=10000",
  };
  await Promise.all(
    Object.entries(paths).map(([what, path]) => user.flood(what, 10, () => user.send(`GET /v1/${path}`))),
  );
}

function submitItems(user: HeavyUser): Promise<void> {
  const items = Array.from({ length: 1_000_000 }, (_, number) => `input-${number}`);
  const body = Buffer.from(JSON.stringify({ command: ["true"], items, on: NOWHERE }));
  return user.flood("submissions", 8, () => user.send("POST /v1/jobs", body));
}

function checkFiles(user: HeavyUser): Promise<void> {
  const steps = Array.from({ length: 20_000 }, (_, number) => `  - {name: s${number}, commands: ["true"]}\n`);
  const body = Buffer.from(JSON.stringify({ text: `type: workflow\nsteps:\n${steps.join("")}` }));
  return user.flood("checks", 20, () => user.send("POST /v1/check", body));
}

/** Half say nothing, and half stop partway through their headers. */
async function holdConnections(user: HeavyUser): Promise<void> {
  const { hostname, port } = new URL(user.plan.url);
  let opened = 0;
  await times(50, async () => {
    while (opened < CONNECTIONS && !user.signal.aborted) {
      const socket = connect(Number(port), hostname).on("error", () => {});
      if (opened++ % 2 === 0) socket.write("GET /v1/jobs HTTP/1.1\r\nHost: berth\r\n");
      await user.attempt("connections", once(socket, "connect"));
      socket.resume().once("close", () => user.count("connections closed by the server"));
    }
  });
  await user.timeUp;
}

/** Many requests at once. */
export const REQUEST_LOADS: Record<string, Load> = {
  submissions: { run: (user) => user.flood("submissions", CALLERS, (number) => submitOne(user, number)) },
  cancels: { prepare: fillBacklog, run: cancelBacklog },
  items: { run: submitItems },
  reads: { prepare: fillBacklog, run: readBacklog },
  checks: { run: checkFiles },
  proxy: {
    async prepare({ berth }: HeavyUser): Promise<void> {
      await berth.submit(serviceSpec("web", { auth: true }));
      await settled(berth, "web", 1);
    },
    async run(user: HeavyUser): Promise<void> {
      const { service } = await user.berth.job("web");
      await user.flood("requests", CALLERS, () => user.send(`GET ${service?.path}health`));
    },
  },
  connections: { run: holdConnections },
};

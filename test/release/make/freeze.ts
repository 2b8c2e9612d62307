import assert from "node:assert";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../support/until.ts";
import { type Manifest, NODES, submitWithKey } from "../fixture.ts";
import { observe } from "../observe.ts";
import { earlyHistory, pruneHalf, restoreEarlyHistory } from "./pruned.ts";
import type { ReleasedCluster } from "./released-cluster.ts";
import { addNodes, addQueues, addReservations, addUsers } from "./settings.ts";
import { endedWork, pods, runningWork, waitingWork } from "./work.ts";

/** Both are earlier than any machine's clock, so the tests meet a long outage from the first day on. */
const EARLY = "2024-11-01T12:00:00Z";
const LATER = "2025-01-15T12:00:00Z";

/** Fills a new cluster with every kind of record, and leaves it as a power cut would, with `cluster.backup` beside it. */
export async function freeze(c: ReleasedCluster, database?: string): Promise<Manifest> {
  const { sandbox } = c;
  c.setClock(EARLY);
  await c.start({ dataDir: sandbox.path("server"), database, keep: "2s", appLinger: "1s" });
  const firstJoinToken = c.server.token("join");
  const { pruned, kept } = await earlyHistory(c);

  await c.reconfigure({ nodeTimeout: "1h" }, () => {
    c.setClock(LATER);
    return restoreEarlyHistory(c);
  });
  const { analyst, ...tokens } = await addUsers(c);
  await addQueues(c.admin);
  await addNodes(c);
  await addReservations(c);
  await endedWork(c, analyst);
  await pods(c);
  const { serviceToken } = await runningWork(c, sandbox.path("gate"));
  await until(async () => (await c.admin.apps()).every(({ state }) => state !== "completing"));

  // The launchers and their tasks run on.
  await Promise.all(c.agents.map((agent) => agent.kill()));
  c.server.options.appLinger = "1h";
  await pruneHalf(c, kept);
  await waitingWork(c, analyst);
  await submitWithKey(c.server.url, c.adminToken);
  await c.say("audit");
  const frozenAt = c.inHours(0);
  const clients = Object.fromEntries(Object.entries(tokens.users).map(([name, token]) => [name, c.client({ token })]));
  const observed = await observe(c.admin, clients, frozenAt);
  await c.say("backup", sandbox.path("cluster.backup"));
  assert.deepEqual(
    await c.admin.events({ after: observed.events.at(-1)!.seq as number }),
    [],
    "it has not come to rest",
  );
  // A crash leaves SQLite's latest commits in its log. On PostgreSQL it would leave a lease that names today's date.
  await (database ? c.server.stop() : c.server.kill());

  const journal = () => readFileSync(join(c.agent("n1").dataDir, "journal"), "utf8");
  const beforeTheExit = journal();
  sandbox.write("gate", "");
  await until(() => journal() !== beforeTheExit);
  for (const name of Object.keys(NODES)) await c.agent(name).killNode();
  return { frozenAt, root: sandbox.dir, ...tokens, serviceToken, firstJoinToken, prunedJobs: [pruned, kept], observed };
}

import { expect } from "vitest";
import { isAlive } from "../support/pids.ts";
import { attemptsOf, expectIdle, outcome, outputOf, story, submit } from "../support/stories.ts";

const addresses: Record<string, string> = { n1: "127.0.0.11", n2: "127.0.0.12", n3: "127.0.0.13" };
const agents = Object.fromEntries(Object.entries(addresses).map(([name, address]) => [name, { address }]));

/** Rank 0 listens where the others were told that it would, and prints who called. */
const RENDEZVOUS = `
  const net = require("node:net");
  const { BERTH_RANK: rank, MASTER_ADDR: host, MASTER_PORT: port } = process.env;
  const callers = [];
  const call = () => net.connect(port, host).on("error", () => setTimeout(call, 20)).end(rank);
  const hear = (caller) => callers.push(caller) === 2 && server.close(() => console.log(callers.sort().join()));
  const server = net.createServer((socket) => socket.on("data", hear));
  if (rank === "0") server.listen(port, host); else call();`;

story("a gang's ranks know their places and find each other", { agents }, async (c) => {
  const command = c.evidence.command(`echo $BERTH_RANK $NODE_RANK $BERTH_NODE_ADDRESSES $MASTER_ADDR >&2
    "$NODE" -e "$RENDEZVOUS"`);
  const job = await submit(c.admin, { command, nodes: 3, env: { NODE: process.execPath, RENDEZVOUS } });
  expect(await outcome(c.admin, job)).toBe("succeeded");

  const byRank = c.evidence.runs().sort((a, b) => a.index - b.index);
  const peers = byRank.map((run) => addresses[run.node]);
  expect(new Set(peers).size).toBe(3);
  const output = await outputOf(c.admin, job);
  for (const rank of [0, 1, 2]) expect(output.get(rank)?.stderr).toBe(`${rank} ${rank} ${peers} ${peers[0]}\n`);
  expect(output.get(0)?.stdout).toBe("1,2\n");
});

story("a gang is stopped and retried whole, and never placed in part", { agents }, async (c) => {
  const blocker = await submit(c.admin, { command: c.evidence.held("room"), cpus: 2 });
  await c.evidence.started(blocker);
  const command = c.evidence.command(`(( BERTH_RESTART_COUNT == 0 )) || exit 0
    if (( BERTH_RANK == 1 )); then wait_for failure; exit 3; fi
    wait_for ever`);
  const gang = await submit(c.admin, { command, nodes: 3, retries: 1 });
  expect(await c.admin.why(gang)).toMatchObject({ state: "pending" });
  expect(await attemptsOf(c.admin, gang)).toEqual([]);

  c.evidence.open("room");
  const firstTry = await c.evidence.started(gang, 3);
  c.evidence.open("failure");
  expect(await outcome(c.admin, gang)).toBe("succeeded");

  expect(firstTry.filter((run) => isAlive(run.pid))).toEqual([]);
  const { tasks } = await c.admin.job(gang);
  expect(tasks.map((task) => task.attempts.map((attempt) => attempt.reason))).toEqual([
    ["gang", null],
    ["exit", null],
    ["gang", null],
  ]);
  const firstTryOver = Math.max(...tasks.map((task) => Date.parse(task.attempts[0]!.endedAt!)));
  for (const run of c.evidence.runs(gang).slice(3)) expect(run.startMs).toBeGreaterThanOrEqual(firstTryOver);
  expect(c.evidence.runs(gang)).toHaveLength(6);
  await expectIdle(c);
});

story("a gang that loses a node runs again whole on the others", { agents, nodeTimeout: "5s" }, async (c) => {
  const command = c.evidence.command("(( BERTH_RESTART_COUNT > 0 )) || wait_for ever");
  const gang = await submit(c.admin, { command, nodes: 2 });
  const [dead, survivor] = await c.evidence.started(gang, 2);

  await c.agent(dead.node).killNode();

  expect(await outcome(c.admin, gang)).toBe("succeeded");
  expect(isAlive(survivor!.pid)).toBe(false);
  const secondTry = c.evidence.runs(gang).slice(2);
  expect(secondTry.map((run) => run.index).sort()).toEqual([0, 1]);
  expect(secondTry.map((run) => run.node).sort()).toEqual(Object.keys(agents).filter((node) => node !== dead.node));
});

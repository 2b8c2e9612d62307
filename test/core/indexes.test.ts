import { expect, test } from "vitest";
import { Random } from "../../sim/engine/random.ts";
import { scenario } from "./scenario.ts";

const GIB = 2 ** 30;
const NODES = Array.from({ length: 80 }, (_, number) => `n${number}`);

function submitOne(c, random) {
  const user = random.int(0, 11);
  const cpus = random.oneOf(1, 2, 3, 5, 8);
  const spec = { cpus, memory: random.int(1, 4) * cpus * GIB, time: `${random.oneOf(5, 20, 90)}m` };
  return c.submit(`u${user}`, { ...spec, queue: user < 3 ? "capped" : "open", nodes: random.maybe(0.05, 3) });
}

/** When each node would have room for a job, by the limits of what runs there. */
function roomAtMs(c, node, { milliCpus, memory }) {
  const running = c
    .running({ node })
    .map((process) => ({ ...process, endMs: c.job(process.job).startedAtMs + process.timeLimitMs }));
  const usedAfter = (atMs, name) =>
    running.reduce((used, { endMs, resources }) => used + (endMs > atMs ? resources[name] : 0), 0);
  const fits = (atMs) =>
    usedAfter(atMs, "milliCpus") + milliCpus <= 8000 && usedAfter(atMs, "memory") + memory <= 32 * GIB;
  return Math.min(...[c.nowMs, ...running.map(({ endMs }) => Math.max(c.nowMs, endMs))].filter(fits));
}

// `why` looks at every node and uses none of the shortcuts that a pass takes on a cluster of this size.
test.each([1, 2])(
  "a large, full cluster leaves nothing waiting that could start, and holds the soonest nodes (%i)",
  (seed) => {
    const random = new Random(seed);
    const c = scenario().queues([
      { name: "open" },
      { name: "capped", max: { cpus: 40 }, limits: [{ users: ["*"], max: { cpus: 24 } }] },
    ]);
    for (const node of NODES) c.join(node, { cpus: 8, memory: 32 * GIB });
    const reserved = seed === 1 ? [] : NODES.slice(0, 10);
    if (reserved.length > 0) c.reserve("r", { start: "30m", duration: "10m", hosts: reserved });
    const jobs = Array.from({ length: 350 }, () => submitOne(c, random));
    let holdsChecked = 0;
    for (let step = 0; step < 80; step++) {
      c.wait("25s");
      for (let exits = random.oneOf(1, 1, 1, 40); exits > 0 && c.running().length > 0; exits--)
        c.exit(random.pick(c.running()).job);
      for (let more = random.int(0, 12); more > 0; more--) jobs.push(submitOne(c, random));
      const waiting = step % 5 === 0 ? c.cluster.why(jobs.filter((id) => c.state(id) === "pending")) : [];
      expect(waiting.filter(({ code }) => code === "next")).toEqual([]);

      const held = waiting.filter(({ hold }) => hold.length > 0);
      const unheld = NODES.filter((node) => !held.some(({ hold }) => hold.includes(node)) && !reserved.includes(node));
      for (const { job, expectedStart } of held.filter(({ hold }) => hold.length === 1).slice(0, 8)) {
        const { resources } = c.job(job).definition.parts[0].shape;
        expect(Date.parse(expectedStart)).toBeLessThanOrEqual(
          Math.min(...unheld.map((node) => roomAtMs(c, node, resources))),
        );
        holdsChecked++;
      }
    }
    expect(holdsChecked).toBeGreaterThan(20);
  },
);

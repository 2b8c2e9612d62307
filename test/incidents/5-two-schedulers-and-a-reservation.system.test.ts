import { describe, expect } from "vitest";
import type { JobSpec, RefusedError, ReservationView } from "../../src/client/index.ts";
import type { TestCluster } from "../support/cluster.ts";
import {
  attemptsOf,
  eventsOf,
  expectIdle,
  HOUR_MS,
  inMs,
  needsPostgres,
  nodeReaches,
  outcome,
  range,
  story,
  submit,
  usePostgres,
} from "../support/stories.ts";
import { until, untilInstant } from "../support/until.ts";

/**
 * IBM LoadLeveler, 2009: one scheduler granted a reservation while another started a job on the same nodes, and the
 * job bound to it had no room. Here each round sends the two to different servers, on a node of its lane's own.
 */
const LANES = 8;
const ROUNDS = 210;

/** The lists' lengths share no factor, so that the rounds go through their combinations. */
const RIVAL_LEADS_MS = [-40, -5, 0, 0, 1, 5, 40];
const NOTICES_MS = [0, 300, 700, 1200, 2000];
const RIVAL_LIMITS: JobSpec[] = [{ timeLimitMs: HOUR_MS }, {}, { timeLimitMs: 600, stopGraceMs: 0 }];
const PREEMPT = [false, false, false, true];

interface Granted {
  node: string;
  beganMs: number;
  reservation: ReservationView;
  rival: number;
  bound: number;
}

type Round = Granted | "refused";

function pick<T>(choices: T[], round: number): T {
  return choices[round % choices.length]!;
}

/** Sends the reservation to one server first and the rival job to the other. */
async function race(c: TestCluster, round: number, name: string, node: string) {
  const urls = c.servers.map((server) => server.url);
  if (Math.floor(round / PREEMPT.length) % 2) urls.reverse();
  const [reserver, submitter] = [c.client({ server: urls }), c.client({ server: urls.toReversed() })];
  const [leadMs, noticeMs, nowMs] = [pick(RIVAL_LEADS_MS, round), pick(NOTICES_MS, round), Date.now()];
  const start = noticeMs === 0 ? "now" : inMs(noticeMs);
  const terms = { name, start, durationMs: HOUR_MS, nodes: 1, on: { lane: node }, preempt: pick(PREEMPT, round) };
  const rival = { command: c.evidence.held("ever"), on: { lane: node }, ...pick(RIVAL_LIMITS, round) };

  return await Promise.all([
    untilInstant(nowMs + leadMs).then(() => reserver.reserve(terms).catch((error: RefusedError) => error)),
    untilInstant(nowMs - leadMs).then(() => submit(submitter, rival)),
  ]).finally(() => {
    reserver.close();
    submitter.close();
  });
}

async function play(c: TestCluster, round: number, node: string): Promise<Round> {
  const name = `round-${round}`;
  const beganMs = Date.now();
  await nodeReaches(c, node, "ready");
  const [reservation, rival] = await race(c, round, name, node);
  if (reservation instanceof Error) {
    expect(reservation, name).toMatchObject({ code: "conflict", message: expect.stringMatching(`job ${rival}\\b`) });
    await c.admin.cancel(rival);
    await c.admin.wait(rival);
    return "refused";
  }

  // The rival never ends by choice, and is not cancelled until the bound job has had the whole node.
  const rivals = `awk '$1 == "start" && $3 == ${rival} { print $8 }' "$0"`;
  const bound = await submit(c.admin, { command: c.evidence.command(`gone $(${rivals})`), reservation: name });
  expect(await outcome(c.admin, bound), name).toBe("succeeded");
  await c.admin.cancel(rival);
  await Promise.all([c.admin.wait(rival), c.admin.cancelReservation(name)]);
  return { node, beganMs, reservation, rival, bound };
}

/** By the tasks' own account. The bound job has checked for itself that no earlier run of the rival was left. */
function expectHonoured(c: TestCluster, { node, reservation, rival, bound }: Granted): void {
  const runs = c.evidence.runs(bound);
  expect(runs, reservation.name).toMatchObject([{ node }]);
  expect(runs[0]!.startMs, reservation.name).toBeGreaterThanOrEqual(Date.parse(reservation.start));
  const intruders = c.evidence.runs(rival).filter((run) => run.startLine > runs[0]!.startLine);
  expect(intruders, reservation.name).toEqual([]);
}

/**
 * How long each bound job waited once it had arrived, its window had opened and its rival's exit was known. All are
 * cluster times, so the answer is zero however slow the machine. A failover makes a node reconnect first.
 */
async function delaysMs(c: TestCluster, rounds: Granted[]): Promise<number[]> {
  const openings = await eventsOf(c.admin, "reservation.opened");
  const takeoversMs = (await eventsOf(c.admin, "server.leading")).map(({ at }) => Date.parse(at));
  const delays: number[] = [];
  for (const { beganMs, reservation, rival, bound } of rounds) {
    const { submittedAt, startedAt } = await c.admin.job(bound);
    const startedMs = Date.parse(startedAt!);
    if (takeoversMs.some((atMs) => atMs >= beganMs && atMs <= startedMs)) continue;
    const opened = openings.find(({ name }) => name === reservation.name)!;
    const exits = (await attemptsOf(c.admin, rival)).map(({ endedAt }) => endedAt!);
    delays.push(startedMs - Math.max(...[submittedAt, opened.at, ...exits].map(Date.parse)));
  }
  expect(delays.length).toBeGreaterThan(0);
  return delays;
}

/** Takes the leader out with rounds in flight, in one way and then in the other. */
async function failOverTwice(c: TestCluster, rounds: Round[]): Promise<void> {
  for (const [fault, afterRounds] of [["kill", 60] as const, ["pause", 130] as const]) {
    await until(() => rounds.length >= afterRounds, { timeoutMs: 250_000 });
    const old = await c.leader();
    await old[fault]();
    await c.leader(c.servers.filter((server) => server !== old));
    await (fault === "kill" ? old.start() : old.resume());
  }
}

describe.runIf(needsPostgres())("incident 5", () => {
  const postgres = usePostgres();
  const lanes = range(1, LANES).map((lane) => `lane-${lane}`);
  const agents = Object.fromEntries(lanes.map((node) => [node, { cpus: 1, label: [`lane=${node}`] }]));

  story(
    "a reservation that races a job through another server is refused or honoured",
    async () => ({ servers: 2, lease: "3s", database: await postgres().createDatabase(), agents }),
    async (c) => {
      const rounds: Round[] = [];
      let next = 0;
      const lane = async (node: string) => {
        while (next < ROUNDS) rounds.push(await play(c, next++, node));
      };
      await Promise.all([...lanes.map(lane), failOverTwice(c, rounds)]);

      const granted = rounds.filter((round) => round !== "refused");
      expect(granted.length).toBeLessThan(rounds.length);
      for (const round of granted) expectHonoured(c, round);
      expect((await delaysMs(c, granted)).filter((delayMs) => delayMs !== 0)).toEqual([]);
      expect((await eventsOf(c.admin, "server.leading")).length).toBeGreaterThanOrEqual(3);
      expect(await eventsOf(c.admin, "node.lost")).toEqual([]);
      await expectIdle(c);
    },
  );
});

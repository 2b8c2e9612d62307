import { RefusedError } from "../../src/client/transport/errors.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { ReservationTerms } from "../../src/model/wire/requests.ts";
import { faultlessPlan, nodePlan } from "../engine/plan.ts";
import { commandFor } from "../nodes/task.ts";
import type { Call } from "../servers/client.ts";
import { ADMIN, type World } from "../world/world.ts";
import { accepted, expect, sweep } from "./scenario.ts";

interface Variant {
  /** How long after the reservation the rival job is sent. */
  gapMs: number;
  noticeMs: number;
  leader: "stays" | "is killed" | "is paused";
  preempt: boolean;
}

const RIVAL = { nodes: 2, cpus: 2, timeLimitMs: 40_000, command: commandFor({ runMs: 25_000, ignoresTerm: 1 }) };
const BOUND = { nodes: 2, cpus: 2, reservation: "r1", command: commandFor({ runMs: 100 }) };

/** Time enough for a standby to take over and for the nodes to find it. */
const FAILOVER_MS = 9000;

function termsFrom(startMs: number): ReservationTerms {
  const target = { kind: "nodes", count: 2, labels: {} } as const;
  const use = { users: ["ann"], groups: [], maintenance: false, removeOnIdle: true };
  return { openings: [startMs], durationMs: 30_000, repeat: null, target, ...use };
}

/** Sends the reservation to one server and the rival to the other, while the leader fails. */
async function race(world: World, variant: Variant): Promise<{ booking: Call<"reserve">; rival: () => JobRecord }> {
  const { gapMs, noticeMs, leader, preempt } = variant;
  const { clock } = world;
  const terms = termsFrom(world.server("s1").process.wallMs() + 50 + noticeMs);
  const calls: { booking?: Call<"reserve">; rival?: Call<"submit"> } = {};
  clock.after(50, null, () => {
    calls.booking = world
      .client(ADMIN, 0)
      .send<"reserve">({ type: "reserve", name: "r1", terms, preempt, replace: false });
  });
  clock.after(50 + gapMs, null, () => {
    calls.rival = world.client("bob", 1).submit(RIVAL);
  });
  clock.after(50 + world.random.int(0, 10), null, () => {
    if (leader === "stays") return;
    world.disturb(5000, `the leader ${leader}`);
    if (leader === "is killed") world.leader?.crash(5000);
    else world.leader?.machine.freeze(5000, false);
  });
  await world.until(
    "the reservation is answered",
    () => calls.rival !== undefined && calls.booking?.outcome !== undefined,
  );
  return { booking: calls.booking as Call<"reserve">, rival: await accepted(world, calls.rival as Call<"submit">) };
}

async function script(world: World, variant: Variant): Promise<string> {
  await world.run(500);
  const { booking, rival } = await race(world, variant);
  if (!booking.outcome?.ok) {
    const error = booking.outcome?.error;
    expect(
      error instanceof RefusedError && `${error.details.jobs}` === `${rival().id}`,
      "the refusal names the job in the way",
    );
    return "refused";
  }
  const startMs = Date.parse(booking.outcome.value.start);
  const bound = await accepted(world, world.client("ann").submit(BOUND));
  await world.until("the bound job succeeds", () => bound().state === "succeeded", 60_000, "P6");
  const lateMs = (bound().startedAtMs as number) - Math.max(startMs, bound().submittedAtMs);
  const mostMs = variant.leader === "stays" || variant.noticeMs > FAILOVER_MS ? 150 : FAILOVER_MS;
  expect(lateMs >= 0 && lateMs <= mostMs, `the bound job starts as the window opens, not ${lateMs} ms later`);
  return rival().startedAtMs !== null && (rival().startedAtMs as number) < (bound().startedAtMs as number)
    ? "rival requeued"
    : "rival waited";
}

const variants = [-20, -3, 0, 3, 20].flatMap((gapMs) =>
  [0, 1000, 15_000].flatMap((noticeMs) =>
    (["stays", "is killed", "is paused"] as const).flatMap((leader) =>
      [false, true].map((preempt): Variant => ({ gapMs, noticeMs, leader, preempt })),
    ),
  ),
);
const plan = faultlessPlan([nodePlan("n1", 2), nodePlan("n2", 2)], { servers: 2, latencyMs: 2 });

/** Either the reservation is refused, naming what is in the way, or its job starts when the window opens. */
export const reservationRace = sweep(variants, () => plan, ["refused", "rival waited", "rival requeued"], script);

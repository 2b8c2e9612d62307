import type { JobSpec } from "../../src/model/job/spec.ts";
import type { JobRecord } from "../../src/model/records/job.ts";
import type { ServiceSpec } from "../../src/model/service/spec.ts";
import type { Random } from "../engine/random.ts";
import { commandFor, NEVER_READY } from "../nodes/task.ts";
import type { World } from "../world/world.ts";
import { SECRET_ENV } from "./secrets.ts";
import { callService } from "./service-traffic.ts";

const OWNERS = { web: "ann", api: "bob" };

function randomSettings(random: Random): ServiceSpec {
  const count = random.oneOf(1, 1, 2, 3);
  const scaling = {
    targetRps: 2,
    windowMs: 1000,
    upDelayMs: random.oneOf(0, 500),
    downDelayMs: random.oneOf(300, 2000),
  };
  return {
    port: random.oneOf<ServiceSpec["port"]>("auto", "auto", 8000),
    ...(random.chance(0.3)
      ? { replicas: { min: random.int(0, 1), max: 3 }, scaling }
      : { replicas: { min: count, max: count } }),
    rollout: random.oneOf<ServiceSpec["rollout"]>("surge", "surge", "replace"),
    probes: [{ intervalMs: random.oneOf(200, 500), timeoutMs: 100, readyAfter: random.oneOf(1, 1, 2) }],
    startupTimeoutMs: random.oneOf(2000, 4000),
    unhealthyTimeoutMs: random.oneOf(0, 500, 2000),
  };
}

function randomVersion(random: Random): JobSpec {
  const runMs = random.chance(0.15) ? NEVER_READY : random.int(1, 300);
  const often = (): number => random.oneOf(0, 0, 0.5);
  return {
    command: commandFor({ runMs, fails: often(), hangs: often(), ignoresTerm: often() }),
    cpus: random.oneOf(0.5, 0.5, 1, 2),
    stopGraceMs: random.oneOf(0, 100, 500),
    secretEnv: random.maybe(0.1, SECRET_ENV),
  };
}

function driveService(world: World, name: string, user: string): void {
  const { random, tables } = world;
  const fixed = { name, priority: random.oneOf(0, 5), preemptible: random.chance(0.1) };
  let service = randomSettings(random);
  let version = randomVersion(random);
  const apply = (): unknown => world.client(user).submit({ ...fixed, ...version, service });
  world.clock.after(20, null, apply);
  callService(world, name);
  world.every(world.gapScale * 1200, () => {
    const job = [...tables.liveJobs.values()].find((live) => live.name === name && !live.cancelled);
    const action = job && random.weighted({ version: 5, settings: 2, scale: 2 });
    if (action === "version") version = randomVersion(random);
    if (action === "settings") service = randomSettings(random);
    if (job && action === "scale") world.client(user).send({ type: "scale", job: job.id, replicas: random.int(0, 3) });
    else apply();
  });
}

/** What an owner does about a version that never gets ready. */
export function repairService(
  world: World,
  { id, name, user, service, definition, queue, cancelled }: JobRecord<"service">,
): void {
  if (cancelled || !definition.payload.includes(`${NEVER_READY}`)) return;
  // Nothing can be applied to a queue that has been removed.
  if (world.tables.queues?.unlisted.some(({ path, draining }) => draining && path === queue)) {
    world.client(user).send({ type: "cancel", jobs: [id], tasks: null });
    return;
  }
  const settings = { ...service.settings, scaling: service.settings.scaling ?? undefined };
  const same = { name, queue, preemptible: definition.policy.preemptible };
  world
    .client(user)
    .submit({ ...same, cpus: 0.5, command: commandFor({ runMs: 1 }), service: { port: "auto", ...settings } });
}

/** In some runs, users keep services, and often change them. */
export function driveServices(world: World): void {
  if (!world.random.chance(0.55)) return;
  for (const [name, user] of Object.entries(OWNERS).slice(0, world.random.int(1, 2))) driveService(world, name, user);
}

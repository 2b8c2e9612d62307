import type { Request } from "../../src/model/wire/requests.ts";
import { ADMIN, GROUPS_OF, userRecord, type World } from "../world/world.ts";

const TRIES_TO_REMOVE = 6;

function addition(name: string): Request {
  const { name: _, ...settings } = userRecord(name, GROUPS_OF[name] ?? []);
  return { type: "addUser", name, settings };
}

/** Clears away what stands in the way of a user's removal, while they go on working, and gives the name to another. */
function replaceUser(world: World, name: string, triesLeft: number): void {
  const { tables, random } = world;
  const admin = world.client(ADMIN);
  if (!tables.users.has(name)) return void admin.send(addition(name));
  if (triesLeft === 0) return;
  const jobs = [...tables.liveJobs.values()].flatMap(({ id, user, kind }) =>
    user === name && kind !== "pod" && kind !== "placeholder" ? id : [],
  );
  if (jobs.length > 0) admin.send({ type: "cancel", jobs, tasks: null });
  for (const reservation of tables.liveReservations.values())
    if (reservation.owner === name) admin.send({ type: "cancelReservation", name: reservation.name });
  admin.send({ type: "removeUser", name });
  world.later(random.gap(80), () => replaceUser(world, name, triesLeft - 1));
}

/** Users leave and others get their names. They sign out of sessions, which soon run out anyway. */
export function driveUsers(world: World): void {
  const { random, tables } = world;
  const someUser = (): string => random.pick(Object.keys(GROUPS_OF)) as string;
  if (random.chance(0.3)) world.every(2000 * world.gapScale, () => replaceUser(world, someUser(), TRIES_TO_REMOVE));
  if (!random.chance(0.2)) return;
  let sessions = 0;
  world.every(400, () => {
    const untilMs = (tables.counters?.nowMs ?? 0) + random.int(0, 5000);
    world.client(someUser()).send({ type: "signOut", session: { id: `${++sessions}`, untilMs } });
  });
}

export function restoreUsers(world: World): void {
  for (const name of Object.keys(GROUPS_OF))
    if (!world.tables.users.has(name)) world.client(ADMIN).send(addition(name));
}

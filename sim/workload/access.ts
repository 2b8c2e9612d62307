import { HOSTS_FLEET } from "../engine/plan.ts";
import { ADMIN, GROUPS_OF, type World } from "../world/world.ts";

/** A machine is thrown out with all that it runs, or loses its secret and needs a token of its own to come back. */
function endCredential(world: World): void {
  const { random, plan } = world;
  const node = world.nodes.get(random.pick(plan.nodes)?.name ?? "");
  if (!node) return;
  if (random.chance(0.5)) world.client(ADMIN).send({ type: "removeNode", node: node.name, force: true });
  else node.loseSecret(random.int(10, 300));
}

/** The administrator disables users for a while, and opens and closes the nodes that cannot keep them apart. */
export function driveAccess(world: World): void {
  const { random, plan, clock } = world;
  const admin = world.client(ADMIN);
  const someUser = (): string => random.pick(Object.keys(GROUPS_OF)) as string;
  if (random.chance(0.35)) {
    world.every(3000 * world.gapScale, () => {
      const name = someUser();
      admin.send({ type: "changeUser", name, settings: { disabled: true } });
      clock.after(random.gap(500), null, () => admin.send({ type: "changeUser", name, settings: { disabled: false } }));
    });
  }
  if (random.chance(0.3)) world.every(3000 * world.gapScale, () => endCredential(world));
  const rootless = plan.nodes.filter(({ info }) => info.sharedAccount).map(({ name }) => name);
  if (rootless.length === 0) return;
  world.every(1500 * world.gapScale, () => {
    const isForFleet = world.tables.fleets.has(HOSTS_FLEET) && random.chance(0.4);
    const choice = isForFleet
      ? { nodes: [], fleets: [HOSTS_FLEET] }
      : { nodes: [random.pick(rootless) as string], fleets: [] };
    if (random.chance(0.25)) admin.send({ type: "closeNodes", ...choice });
    else admin.send({ type: "openNodes", ...choice, to: random.chance(0.4) ? "everyone" : [someUser()] });
  });
}

export function restoreAccess(world: World): void {
  const { users, nodes } = world.tables;
  const admin = world.client(ADMIN);
  for (const { name, disabled } of users.values())
    if (disabled) admin.send({ type: "changeUser", name, settings: { disabled: false } });
  for (const { name, info, rejoined, openTo } of nodes.values())
    if ((info.sharedAccount || rejoined) && openTo !== "everyone")
      admin.send({ type: "openNodes", nodes: [name], fleets: [], to: "everyone" });
}

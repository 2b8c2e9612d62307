import { ADMIN, GROUPS_OF, type World } from "../world/world.ts";
import { every } from "./every.ts";

/** The administrator disables users for a while, and opens and closes the nodes that cannot keep them apart. */
export function keepAccess(world: World): void {
  const { random, plan, agenda } = world;
  const admin = world.client(ADMIN);
  const someUser = (): string => random.pick(Object.keys(GROUPS_OF)) as string;
  if (random.chance(0.35)) {
    every(world, 3000 * world.rarity, () => {
      const name = someUser();
      admin.send({ type: "changeUser", name, settings: { disabled: true } });
      agenda.after(random.gap(500), null, () =>
        admin.send({ type: "changeUser", name, settings: { disabled: false } }),
      );
    });
  }
  const rootless = plan.nodes.filter(({ info }) => info.sharedAccount).map(({ name }) => name);
  if (rootless.length === 0) return;
  every(world, 1500 * world.rarity, () => {
    const choice = { nodes: [random.pick(rootless) as string], fleets: [] };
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

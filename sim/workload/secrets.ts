import { seal } from "../servers/server.ts";
import { GROUPS_OF, type World } from "../world/world.ts";

export const SECRET_ENV = { TOKEN: [{ secret: "KEY" }] };

/** Everyone has a secret of the same name, and now and then changes or removes it. */
export function driveSecrets(world: World): void {
  const { random } = world;
  const users = Object.keys(GROUPS_OF);
  let values = 0;
  const set = (user: string): unknown =>
    world.client(user).send({ type: "setSecret", name: "KEY", sealed: seal(`${user}'s key ${++values}`) });
  users.forEach(set);
  world.every(2000, () => {
    const user = random.pick(users) as string;
    if (random.chance(0.7)) set(user);
    else world.client(user).send({ type: "removeSecret", name: "KEY" });
  });
}

import type { AttemptId } from "../../src/model/base/ids.ts";
import type { SecretRecord } from "../../src/model/records/user.ts";
import { openSecret } from "../servers/server.ts";
import type { Check, World } from "../world/world.ts";
import { definitionOf } from "./accounting.ts";

/** A task gets the secrets that it names and no others: its own user's, as they were at its placement or later. */
export function secrets(world: World): Check {
  const { tables } = world;
  const changes = new Map<string, number>();
  const atPlacement = new Map<AttemptId, { user: string; changes?: number; records: [string, SecretRecord?][] }>();
  return {
    committed({ commit, placed }): void {
      for (const event of commit.events)
        if (event.type === "secret.set" || event.type === "secret.removed") changes.set(event.user, event.seq);
      for (const attempt of placed) {
        const { id, user } = attempt;
        const names = definitionOf(tables, attempt).secrets;
        if (names.length === 0) continue;
        const records = names.map((name): [string, SecretRecord?] => [name, tables.secrets.get(`${user} ${name}`)]);
        atPlacement.set(id, { user, changes: changes.get(user), records });
      }
    },
    started({ order: { attempt, secrets: given } }): void {
      const { user = "", records = [], changes: changed } = atPlacement.get(attempt) ?? {};
      if (Object.keys(given).length !== records.length)
        world.fail("secrets", `attempt ${attempt} has the wrong secrets`);
      for (const [name, record] of records) {
        const value = given[name];
        const isLater = changes.get(user) !== changed && (value === null || value?.startsWith(`${user}'s`));
        if (value !== (record ? openSecret(record) : null) && !isLater)
          world.fail("secrets", `attempt ${attempt} of ${user} is given ${value} as ${name}`);
        world.count(value === null ? "a task's secret has been removed" : "a task is given a secret");
      }
    },
  };
}

import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { SecretView } from "../../model/wire/views.ts";
import type { State } from "../state/state.ts";
import { ownedKey } from "../state/tables.ts";

const MOST_SECRETS_PER_USER = 1000;

export function secretsOf(state: State, user: string): SecretView[] {
  const own = [...state.secrets.values()].filter((secret) => secret.user === user);
  return own.map(({ name, setAtMs }) => ({ name, setAt: isoTime(setAtMs) })).sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function setSecret(
  state: State,
  user: string,
  { name, sealed }: Request<"setSecret">,
): Result<{ name: string }> {
  if (!state.secrets.has(ownedKey({ user, name })) && secretsOf(state, user).length >= MOST_SECRETS_PER_USER) {
    return refuse("over_limit", `${user} has ${MOST_SECRETS_PER_USER} secrets, the most allowed`);
  }
  state.secrets.put({ user, name, sealed, setAtMs: state.nowMs });
  state.emit({ type: "secret.set", user, name });
  return ok({ name });
}

export function removeSecret(state: State, user: string, name: string): Result<{ name: string }> {
  const secret = state.secrets.get(ownedKey({ user, name }));
  if (!secret) return refuse("not_found", `you have no secret ${name}`);
  state.secrets.remove(secret);
  state.emit({ type: "secret.removed", user, name });
  return ok({ name });
}

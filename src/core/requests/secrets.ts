import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { isoTime } from "../../model/wire/record-views.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { SecretView } from "../../model/wire/views.ts";
import type { State } from "../state/state.ts";

const MOST_SECRETS_PER_USER = 1000;

/** Each user has secrets of their own. No user's name has a space. */
export function secretKey(user: string, name: string): string {
  return `${user} ${name}`;
}

export function secretsOf(state: State, user: string): SecretView[] {
  const own = [...state.secrets.values()].filter((secret) => secret.user === user);
  return own.map(({ name, setAtMs }) => ({ name, setAt: isoTime(setAtMs) })).sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function setSecret(
  state: State,
  user: string,
  { name, sealed }: Request<"setSecret">,
): Result<{ name: string }> {
  const key = secretKey(user, name);
  if (!state.secrets.has(key) && secretsOf(state, user).length >= MOST_SECRETS_PER_USER) {
    return refuse("over_limit", `${user} has ${MOST_SECRETS_PER_USER} secrets, the most allowed`);
  }
  const record = { user, name, sealed, setAtMs: state.nowMs };
  state.secrets.set(key, record);
  state.outbox.secrets.set(key, record);
  state.emit({ type: "secret.set", user, name });
  return ok({ name });
}

export function removeSecret(state: State, user: string, name: string): Result<{ name: string }> {
  const key = secretKey(user, name);
  if (!state.secrets.delete(key)) return refuse("not_found", `you have no secret ${name}`);
  state.outbox.secrets.set(key, null);
  state.emit({ type: "secret.removed", user, name });
  return ok({ name });
}

export function refuseUnknownSecret(state: State, user: string, names: readonly string[]): Refused | undefined {
  const unknown = names.find((name) => !state.secrets.has(secretKey(user, name)));
  return unknown === undefined
    ? undefined
    : refuse("not_found", `you have no secret ${unknown}; set it with berth secret set ${unknown}`);
}

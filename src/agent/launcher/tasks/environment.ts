import type { Payload } from "../../../model/job/spec.ts";
import { type Launch, type Places, taskVariables, type Variables } from "../../../model/wire/launch.ts";
import { type Account, ownIdentity, SYSTEM_PATH } from "../../os/accounts.ts";
import { secretVariables } from "../processes/secrets.ts";
import { API_VARIABLES } from "./api-relay.ts";

const own = { ...ownIdentity(), path: process.env.PATH ?? SYSTEM_PATH };

/** A payload serves every task of an array, so its variables are turned into text once. */
const entriesOf = new WeakMap<Payload, [name: string, entry: string][]>();

export function searchPath(payload: Payload, account: Account | null): string {
  return payload.env.PATH ?? (account ? SYSTEM_PATH : own.path);
}

/** Nothing of the launcher's own environment reaches a task, except PATH and HOME as defaults for its own account. */
export function taskEnvironment(
  launch: Launch,
  account: Account | null,
  places: Places & { path: string },
  further?: Variables,
): string[] {
  const { payload } = launch;
  const { name, home } = account ?? own;
  const variables = Object.assign(secretVariables(launch), taskVariables(launch, places), API_VARIABLES, further);
  variables.PATH ??= places.path;
  variables.HOME ??= payload.env.HOME ?? home;
  variables.USER ??= payload.env.USER ?? name;
  variables.LOGNAME ??= payload.env.LOGNAME ?? variables.USER;

  let entries = entriesOf.get(payload);
  if (!entries) {
    entries = Object.entries(payload.env).map(([key, value]) => [key, `${key}=${value}`]);
    entriesOf.set(payload, entries);
  }
  const env: string[] = [];
  for (const [key, entry] of entries) if (!Object.hasOwn(variables, key)) env.push(entry);
  for (const key in variables) env.push(`${key}=${variables[key]}`);
  return env;
}

import { ok, type Refused, type Result, refuse } from "../../model/base/refusal.ts";
import { counted, listed } from "../../model/base/words.ts";
import type { UserRecord } from "../../model/records/user.ts";
import { userView } from "../../model/wire/record-views.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { UserView } from "../../model/wire/views.ts";
import { reviewAccess } from "../lifecycle/redefine.ts";
import { jobsWithLeftResults } from "../lifecycle/retained.ts";
import { closeNodesTo } from "../nodes/opening.ts";
import { unlistUser } from "../reservations/grant.ts";
import type { Handler, State } from "../state/state.ts";
import { endSignIns } from "./credentials.ts";
import { retireInQueues } from "./queues.ts";
import { removeSecret, secretsOf } from "./secrets.ts";
import { followOwner } from "./suspend.ts";
import { dropTemplate, templatesOf } from "./templates.ts";

function putUser(state: State, user: UserRecord): void {
  state.users.put(Object.assign(user, { changedAtMs: state.nowMs }));
}

function refuseLastAdmin(state: State, { name, admin }: UserRecord): Refused | undefined {
  const others = [...state.users.values()].filter((other) => other.admin && other.name !== name);
  if (!admin || others.some((other) => !other.disabled)) return undefined;
  return refuse("conflict", `${name} is the only administrator${others.length > 0 ? " who is not disabled" : ""}`);
}

export function addUser(state: State, by: string, { name, settings }: Request<"addUser">): Result<UserView> {
  if (state.users.has(name)) return refuse("conflict", `there is already a user ${name}`);
  state.emit({ type: "user.added", user: name, by, admin: settings.admin });
  const { lastSeq: seq, lastJob } = state.counters;
  const user: UserRecord = { name, ...settings, groups: [...new Set(settings.groups)], added: { seq, lastJob } };
  if (state.credentials.usedNames.has(name)) {
    user.namesake = true;
    // Not at the removal, since a file that still has the name may have been applied after that.
    retireInQueues(state, by, name);
  }
  putUser(state, user);
  return ok(userView(user));
}

export const changeUser: Handler<"changeUser"> = (state, caller, { name, settings }) => {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  const ownToken = name === caller.name && given.every(([field]) => field === "tokenHash");
  if (!caller.admin && !ownToken) return refuse("forbidden", "only an administrator may change a user");
  const before = state.users.get(name);
  if (!before) return refuse("not_found", `there is no user ${name}`);
  const refusal = settings.admin === false || settings.disabled ? refuseLastAdmin(state, before) : undefined;
  if (refusal) return refusal;
  const { disabled, ...rest } = { ...before, ...Object.fromEntries(given) };
  const user: UserRecord = { ...rest, groups: [...new Set(rest.groups)], ...(disabled && { disabled }) };
  // The agent's own account is often root, which would leave them all that the role gave.
  if (before.admin && !user.admin && settings.unixUser === undefined) user.unixUser ??= name;
  if (user.disabled || (before.admin && !user.admin)) endSignIns(user);
  putUser(state, user);
  state.emit({ type: "user.changed", user: name, by: caller.name, admin: user.admin });
  if (user.admin !== before.admin) reviewAccess(state);
  if (user.disabled !== before.disabled) {
    state.emit({ type: disabled ? "user.disabled" : "user.enabled", user: name, by: caller.name });
    followOwner(state, name, caller.name);
  }
  return ok(userView(user));
};

/** The use that they made of each queue lately is no burden for a later person. */
function forgetPastUse(state: State, user: string): void {
  for (const { backlog } of state.queues.all()) {
    const submitter = backlog.submitters.get(user);
    if (!submitter) continue;
    submitter.forget(state.nowMs);
    state.submitters.add(submitter.record);
  }
}

/** Their Unix account can read those, and so could a later user of their name. */
function refuseLeftResults({ retained }: State, user: string): Refused | undefined {
  const jobs = jobsWithLeftResults({ retained: [...retained.values()].filter(({ record }) => record.user === user) });
  if (jobs.length === 0) return undefined;
  const remedy = "fetch them with berth files --to, or give them up with berth files --discard";
  return refuse("conflict", `${user} has files that were left on nodes, of job ${listed(jobs.map(String))}; ${remedy}`);
}

export function removeUser(state: State, by: string, name: string): Result<{ name: string }> {
  const user = state.users.get(name);
  if (!user) return refuse("not_found", `there is no user ${name}`);
  const jobs = state.jobs.byUser.get(name)?.jobs ?? 0;
  if (jobs > 0) return refuse("conflict", `${name} has ${counted(jobs, "live job")}; cancel them first`);
  const reserved = [...state.reservations.values()]
    .filter(({ record }) => record.owner === name)
    .map((each) => each.name);
  if (reserved.length > 0) return refuse("conflict", `${name} has reserved ${listed(reserved)}; cancel that first`);
  const refusal = refuseLastAdmin(state, user) ?? refuseLeftResults(state, name);
  if (refusal) return refusal;
  // Or a later user of the same name would inherit them.
  for (const secret of secretsOf(state, name)) removeSecret(state, name, secret.name);
  for (const template of templatesOf(state, name)) dropTemplate(state, template, by);
  closeNodesTo(state, name, by);
  unlistUser(state, name);
  forgetPastUse(state, name);
  state.users.remove(user);
  state.credentials.put({ name: `user ${name}` as const, user: name, atMs: state.nowMs });
  state.emit({ type: "user.removed", user: name, by });
  return ok({ name });
}

import { groupName, userName } from "../../model/base/names.ts";
import type { Access, QueueLimit } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table } from "../syntax/table.ts";
import { type Dialect, readQuota } from "./quotas.ts";

type Kind = "user" | "group";

export function isName(name: string, kind: Kind): boolean {
  return (kind === "user" ? userName : groupName).safeParse(name).success;
}

export function checkedNames(field: Field, kind: Kind, names = field.names()): string[] {
  const faulty = names.find((name) => name !== "*" && !isName(name, kind));
  return faulty === undefined ? names : field.fail(`${JSON.stringify(faulty)} cannot be a ${kind}'s name`);
}

const ACCESS_FIELDS: Table<Access> = {
  users: (field) => ({ users: checkedNames(field, "user") }),
  groups: (field) => ({ groups: checkedNames(field, "group") }),
};

/** Berth's access list: users alone, or `users` and `groups`. */
export function readAccess(field: Field): Access {
  const access = field.kind === "map" ? readFields(field, ACCESS_FIELDS) : { users: checkedNames(field, "user") };
  return access.groups?.includes("*") ? { users: ["*"] } : access;
}

/** YuniKorn's: users, one space, then groups, with commas inside each list. */
export function readAcl(field: Field): Access {
  const parts = field.text().trimEnd().split(" ");
  if (parts.length > 2) field.fail('must be users, one space, then groups, like "ann,bo staff,guests"');
  const [users = [], groups = []] = parts.map((part) => part.split(",").filter((name) => name !== ""));
  if (users.includes("*") || groups.includes("*")) return { users: ["*"] };
  if (parts[0]?.endsWith(",") && groups.length > 0) field.warn(`${parts[1]} follows a space, so it names groups`);
  return { users: checkedNames(field, "user", users), groups: checkedNames(field, "group", groups) };
}

/** In YuniKorn's spelling, zero is no limit. */
export const APPLICATION_CAP_FIELDS: Table<{ maxApplications: number }> = {
  max_applications: (field) => ({ maxApplications: field.integer() }),
  maxapplications: (field) => ({ maxApplications: field.integer() || undefined }),
};

export function readLimits(list: Field, dialect: Dialect): QueueLimit[] {
  const max = (field: Field): QueueLimit => ({ max: readQuota(field, dialect) });
  const table = { ...ACCESS_FIELDS, max, maxresources: max, ...APPLICATION_CAP_FIELDS, limit: () => ({}) };
  const limits = list.items().map((field) => {
    const limit = readFields<QueueLimit>(field, table);
    if (dialect === "yunikorn" && !limit.maxApplications && !Object.values(limit.max ?? {}).some(Boolean)) {
      field.fail("this entry needs maxapplications or maxresources above zero");
    }
    return limit;
  });
  const groups = limits.flatMap((limit) => limit.groups ?? []);
  if (dialect === "yunikorn" && groups.length > 0 && groups.every((group) => group === "*")) {
    list.fail("a limit for the group * needs one for a named group beside it");
  }
  return limits;
}

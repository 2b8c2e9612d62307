import type { PlacementRule } from "../../model/queue/spec.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table } from "../syntax/table.ts";
import { checkedNames, isName } from "./access.ts";

type Filter = NonNullable<PlacementRule["filter"]>;

/** As in YuniKorn, a list of one entry that cannot be a name is a regular expression. */
function readMatcher(field: Field, kind: "user" | "group"): { names?: string[]; pattern?: string } {
  const [only, ...others] = field.items().map((item) => item.text());
  const isPattern = field.kind === "list" && only !== undefined && others.length === 0 && !isName(only, kind);
  return isPattern ? { pattern: only === "*" ? ".*" : only } : { names: checkedNames(field, kind) };
}

const FILTER_FIELDS: Table<Filter> = {
  type: (field) => ({ type: field.choice(["allow", "deny"]) }),
  users: (field) => {
    const { names, pattern } = readMatcher(field, "user");
    return { users: names, userPattern: pattern };
  },
  groups: (field) => {
    const { names, pattern } = readMatcher(field, "group");
    return { groups: names, groupPattern: pattern };
  },
  user_pattern: (field) => ({ userPattern: field.text() }),
  group_pattern: (field) => ({ groupPattern: field.text() }),
};

function readFilter(field: Field): Filter {
  const filter: Filter = { type: "allow", ...readFields(field, FILTER_FIELDS) };
  const namesSomeone = filter.users?.length || filter.groups?.length || filter.userPattern || filter.groupPattern;
  // A filter that names nobody is about everybody.
  return namesSomeone ? filter : { type: filter.type, userPattern: ".*" };
}

function readKind(field: Field): Pick<PlacementRule, "rule"> {
  return { rule: field.choice(["provided", "user", "fixed", "tag"]) };
}

const RULE_FIELDS: Table<PlacementRule> = {
  rule: readKind,
  name: readKind,
  value: (field) => ({ value: field.text() }),
  create: (field) => ({ create: field.boolean() }),
  parent: (field) => ({ parent: readRule(field) }),
  filter: (field) => ({ filter: readFilter(field) }),
};

export function readRule(field: Field): PlacementRule {
  if (field.kind === "scalar") return readKind(field);
  const draft = readFields(field, RULE_FIELDS);
  const rule = draft.rule ?? field.fail("a rule needs its kind: provided, user, fixed or tag");
  if (rule === "provided" || rule === "user") field.child("value")?.warn(`ignored: a ${rule} rule takes no value`);
  return { ...draft, rule };
}

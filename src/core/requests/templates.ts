import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { TemplateRecord } from "../../model/records/workflow.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { State } from "../state/state.ts";

/** No user's name is empty or has a space. */
export function templateKey({ user, name }: Pick<TemplateRecord, "user" | "name">): string {
  return `${user ?? ""} ${name}`;
}

export function templatesOf(state: State, user: string | null): TemplateRecord[] {
  return [...state.templates.values()].filter((template) => template.user === user);
}

export function dropTemplate(state: State, { user, name }: TemplateRecord, by: string): void {
  state.templates.delete(templateKey({ user, name }));
  state.outbox.templates.set(templateKey({ user, name }), null);
  state.emit({ type: "template.removed", user, name, by });
}

export function setTemplate(
  state: State,
  caller: UserRecord,
  { name, shared, text }: Request<"setTemplate">,
): Result<{ name: string }> {
  if (shared && !caller.admin)
    return refuse("forbidden", "only an administrator may change a template that is everyone's");
  const user = shared ? null : caller.name;
  const key = templateKey({ user, name });
  const before = state.templates.get(key);
  if (text === null) {
    if (before) dropTemplate(state, before, caller.name);
    return before ? ok({ name }) : refuse("not_found", `there is no template ${name}`);
  }
  const others = templatesOf(state, user).filter((template) => template !== before);
  if (others.reduce((total, other) => total + other.text.length, text.length) > LIMITS.templateBytesPerUser)
    return refuse(
      "over_limit",
      `your templates would come to more than ${formatSize(LIMITS.templateBytesPerUser)}; remove some`,
    );
  const record = { user, name, text, setAtMs: state.nowMs };
  state.templates.set(key, record);
  state.outbox.templates.set(key, record);
  state.emit({ type: "template.set", user, name, by: caller.name });
  return ok({ name });
}

import { LIMITS } from "../../model/base/limits.ts";
import { formatSize } from "../../model/base/quantities.ts";
import { ok, refuse } from "../../model/base/refusal.ts";
import type { TemplateRecord } from "../../model/records/workflow.ts";
import type { Handler, State } from "../state/state.ts";
import { ownedKey } from "../state/tables.ts";

export function templatesOf(state: State, user: string | null): TemplateRecord[] {
  return [...state.templates.values()].filter((template) => template.user === user);
}

export function dropTemplate(state: State, template: TemplateRecord, by: string): void {
  state.templates.remove(template);
  state.emit({ type: "template.removed", user: template.user, name: template.name, by });
}

export const setTemplate: Handler<"setTemplate"> = (state, caller, { name, shared, text }) => {
  if (shared && !caller.admin)
    return refuse("forbidden", "only an administrator may change a template that is everyone's");
  const user = shared ? null : caller.name;
  const before = state.templates.get(ownedKey({ user, name }));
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
  state.templates.put({ user, name, text, setAtMs: state.nowMs });
  state.emit({ type: "template.set", user, name, by: caller.name });
  return ok({ name });
};

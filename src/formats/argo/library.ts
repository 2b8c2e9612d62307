import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";

export const TEMPLATE_KINDS = ["WorkflowTemplate", "ClusterWorkflowTemplate"];

export function fixedName(name: Field): string {
  return name.text().includes("{{")
    ? name.fail("not supported: a template's name that depends on a parameter")
    : name.text();
}

/** The kind and the name, which together tell one WorkflowTemplate from all others. */
export function titleOf(reference: Field): string {
  const kind = TEMPLATE_KINDS[Number(reference.given("clusterScope")?.boolean() ?? false)];
  return `${kind} ${fixedName(reference.required("name"))}`;
}

/** Gives the `spec` of the WorkflowTemplate that a reference names. */
export type Library = (reference: Field) => Field | undefined;

/** The file's own templates come before the stored ones. */
export function libraryOf(documents: Field[], { templates = [] }: ReadContext): Library {
  const stored = new Map(
    templates.map(({ user, name, text }) => [`${TEMPLATE_KINDS[Number(user === null)]} ${name}`, text]),
  );
  const own = new Map(
    documents.map((whole) => [
      `${whole.child("kind")?.json()} ${whole.child("metadata")?.child("name")?.json()}`,
      whole,
    ]),
  );
  return (reference) => {
    const title = titleOf(reference);
    const text = stored.get(title);
    return (own.get(title) ?? (text === undefined ? undefined : reference.quoting(text)))?.required("spec");
  };
}

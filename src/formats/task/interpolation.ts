import type { Field } from "../syntax/field.ts";

const DOLLARS = /\$\$(\{\{)?|\$\{\{(.*?)(\}\}|$)/gs;
const ESCAPE_ADVICE = "write $${{ for the text itself";

/** Replaces each of dstack's `${{ namespace.name }}` in `text` by what `resolve` gives, and `$$` by `$`. */
export function interpolate(text: string, field: Field, resolve: (reference: string) => string | undefined): string {
  return text.replace(DOLLARS, (_, braces?: string, inner?: string, closing?: string) => {
    if (inner === undefined) {
      if (!braces) field.warn("$$ stands for one $; write $$$$ for two");
      return `$${braces ?? ""}`;
    }
    if (!closing) field.fail(`\${{ is never closed; ${ESCAPE_ADVICE}`);
    const reference = inner.replaceAll(" ", "");
    if (reference.startsWith("secrets.")) {
      field.fail(`not supported: secrets, such as ${reference}; list a variable's name alone under env to pass yours`);
    }
    return resolve(reference) ?? field.fail(`\${{ ${reference} }} means nothing here; ${ESCAPE_ADVICE}`);
  });
}

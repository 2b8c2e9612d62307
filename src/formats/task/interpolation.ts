import { secretName } from "../../model/base/names.ts";
import type { SecretText } from "../../model/job/environment-spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { validate } from "../syntax/table.ts";

const DOLLARS = /\$\$(\{\{)?|\$\{\{(.*?)(\}\}|$)/gs;
const ESCAPE_ADVICE = "write $${{ for the text itself";

/** Brackets a secret's name until the text is cut into pieces. No variable can contain it. */
const MARK = "\0";

/** Replaces each of dstack's `${{ namespace.name }}` in `text` by what `resolve` gives, and `$$` by `$`. */
export function interpolate(text: string, field: Field, resolve: (reference: string) => string | undefined): string {
  if (text.includes(MARK)) field.fail("must not contain a NUL character");
  return text.replace(DOLLARS, (_, braces?: string, inner?: string, closing?: string) => {
    if (inner === undefined) {
      if (!braces) field.warn("$$ stands for one $; write $$$$ for two");
      return `$${braces ?? ""}`;
    }
    if (!closing) field.fail(`\${{ is never closed; ${ESCAPE_ADVICE}`);
    const reference = inner.replaceAll(" ", "");
    const value = resolve(reference);
    if (value !== undefined) return value;
    if (reference.startsWith("secrets.")) field.fail("secrets can stand only in a job's env and registry_auth");
    return field.fail(`\${{ ${reference} }} means nothing here; ${ESCAPE_ADVICE}`);
  });
}

/** The submitter's value of a variable. */
export function inherit(name: string, at: Field, context: ReadContext): string {
  const value = Object.hasOwn(context.env, name) ? context.env[name] : undefined;
  if (value !== undefined) return value;
  cannotRun(at, context, `${name} is not set in your environment; export it, or give it a value here`);
  return "";
}

function variable(reference: string, at: Field, context: ReadContext): string | undefined {
  return /^env\.[A-Za-z_]\w*$/.test(reference) ? inherit(reference.slice(4), at, context) : undefined;
}

/** Text in which `${{ env.NAME }}` may stand. */
export function withVariables(field: Field, context: ReadContext, text = field.text()): string {
  return interpolate(text, field, (reference) => variable(reference, field, context));
}

/** Text in which `${{ secrets.NAME }}` may stand as well. Only the server knows those. */
export function withSecrets(field: Field, context: ReadContext, text = field.text()): SecretText {
  const marked = interpolate(text, field, (reference) =>
    reference.startsWith("secrets.")
      ? `${MARK}${validate(secretName, reference.slice(8), field)}${MARK}`
      : variable(reference, field, context),
  );
  return marked
    .split(MARK)
    .map((piece, n) => (n % 2 === 0 ? piece : { secret: piece }))
    .filter((piece) => piece !== "");
}

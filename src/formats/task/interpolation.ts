import { secretName } from "../../model/base/names.ts";
import type { SecretText } from "../../model/job/environment-spec.ts";
import type { JobSpec } from "../../model/job/spec.ts";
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

const LIST_ENTRY = /^([A-Za-z_]\w*)(?:=(.*))?$/s;

/** Some programs want dots and dashes. Anything else could be an option or a pattern to a container runtime. */
const MAPPED_NAME = /^[A-Za-z_][\w.-]*$/;

export interface Variable {
  name: string;
  /** Left out where the submitter's value is meant. */
  text?: string;
  at: Field;
}

/** Reads a mapping, or a list of `NAME=value` and of `NAME` alone. */
export function readVariables(field: Field): Variable[] {
  if (field.kind === "map") {
    return field.entries().map((at) => {
      if (!MAPPED_NAME.test(at.name)) at.fail("a variable's name is a letter or _, then letters, digits or _.-");
      return { name: at.name, text: at.text(), at };
    });
  }
  const variables = new Map<string, Variable>();
  for (const at of field.items()) {
    const [, name, text] = LIST_ENTRY.exec(at.kind === "scalar" ? at.text() : "") ?? [];
    if (!name) return at.fail("write each entry as NAME=value or NAME, the name in letters, digits and _");
    if (variables.has(name)) at.fail(`${name} is listed twice; keep one`);
    variables.set(name, { name, text, at });
  }
  return [...variables.values()];
}

export function readEnv(field: Field, context: ReadContext): Pick<JobSpec, "env" | "secretEnv"> {
  const values = readVariables(field).map(({ name, text, at }) => {
    const pieces = text === undefined ? [inherit(name, at, context)] : withSecrets(at, context, text);
    return { name, pieces, isPlain: pieces.every((piece) => typeof piece === "string") };
  });
  const plain = values.filter(({ isPlain }) => isPlain).map(({ name, pieces }) => [name, pieces.join("")]);
  const secret = values.filter(({ isPlain }) => !isPlain).map(({ name, pieces }) => [name, pieces]);
  return { env: Object.fromEntries(plain), secretEnv: secret.length > 0 ? Object.fromEntries(secret) : undefined };
}

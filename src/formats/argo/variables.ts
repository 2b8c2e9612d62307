import { partsOf } from "../../model/expressions/tags.ts";
import type { SecretText } from "../../model/job/environment-spec.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { Field } from "../syntax/field.ts";
import { accepted, each, readFields, unsupported } from "../syntax/table.ts";

/** A container's environment, and the `$(NAME)` by which Kubernetes lets it be used. */

export type Variables = Map<string, SecretText>;

const POD_FIELDS = new Map([
  ["metadata.name", "{{pod.name}}"],
  ["metadata.namespace", "{{workflow.namespace}}"],
]);

/** What Argo gives every container. Null where Berth has nothing like it. */
const ARGO_VARIABLES = Object.entries({
  ARGO_WORKFLOW_NAME: "{{workflow.name}}",
  ARGO_WORKFLOW_UID: "{{workflow.uid}}",
  ARGO_POD_NAME: "{{pod.name}}",
  ARGO_CONTAINER_NAME: "main",
  ARGO_PROGRESS_FILE: "/dev/null",
  ARGO_NODE_ID: null,
  ARGO_TEMPLATE: null,
  ARGO_DEADLINE: null,
});

/** `$$` is one `$`, and a name that is not set stays as it is written. */
function expand(field: Field, variables: Variables): SecretText {
  return field
    .withLocation(() => partsOf(field.text()))
    .flatMap((part) => {
      if (typeof part !== "string") return part.source;
      return part.split(/(\$\$|\$\([^)]{0,1000}\))/).flatMap((piece, at) => {
        if (at % 2 === 0) return piece;
        return piece === "$$" ? "$" : (variables.get(piece.slice(2, -1)) ?? piece);
      });
    });
}

const isPlain = (pieces: SecretText): boolean => pieces.every((piece) => typeof piece === "string");

/** Each variable may double the one before. */
function bounded(pieces: SecretText, field: Field): SecretText {
  const size = pieces.reduce((total, piece) => total + (typeof piece === "string" ? piece.length : 1000), 0);
  if (size > 1024 * 1024) field.fail("its value is longer than 1MiB");
  return isPlain(pieces) ? [pieces.join("")] : pieces.filter((piece) => piece !== "");
}

export function expandArgument(field: Field, variables: Variables): string {
  const pieces = bounded(expand(field, variables), field);
  return isPlain(pieces)
    ? pieces.join("")
    : field.fail("a secret would show in the list of processes; have a shell read $NAME");
}

function readSource(whole: Field): SecretText {
  const { pieces } = readFields<{ pieces: SecretText }>(whole, {
    secretKeyRef: (field) => {
      const optional = unsupported("a secret that is referred to must be set");
      readFields(field, { ...accepted("name key"), optional });
      const name = `${field.required("name").text()}_${field.required("key").text()}`;
      if (name.includes("{{")) field.fail("not supported: a secret whose name depends on a parameter");
      const secret = name.replace(/\W/g, "_").replace(/^\d/, "_$&");
      field.warn(`this is your secret ${secret}, which \`berth secret set\` sets`);
      return { pieces: [{ secret }] };
    },
    fieldRef: (field) => {
      const path = field.required("fieldPath").text();
      return { pieces: [POD_FIELDS.get(path) ?? field.fail(`not supported: a pod's ${path}`)] };
    },
    ...each("configMapKeyRef resourceFieldRef fileKeyRef", unsupported("it needs Kubernetes; give a value")),
  });
  return pieces ?? whole.fail("it names no source");
}

export function readVariables(list: Field | undefined): Variables {
  const variables: Variables = new Map();
  for (const variable of list?.items() ?? []) {
    const { pieces = [] } = readFields<{ pieces: SecretText }>(variable, {
      ...accepted("name"),
      value: (field) => ({ pieces: bounded(expand(field, variables), field) }),
      valueFrom: (field) => ({ pieces: readSource(field) }),
    });
    variables.set(variable.required("name").text(), pieces);
  }
  return variables;
}

/** With those of Argo's own variables that the container's text mentions. */
export function environmentOf(variables: Variables, container: Field): Pick<JobSpec, "env" | "secretEnv"> {
  const [all, text] = [new Map(variables), JSON.stringify(container.json())];
  for (const [name, value] of ARGO_VARIABLES) {
    if (all.has(name) || !text.includes(name)) continue;
    all.set(name, [value ?? container.fail(`not supported: the variable ${name}`)]);
  }
  const plain = [...all].filter(([, pieces]) => isPlain(pieces)).map(([name, pieces]) => [name, pieces.join("")]);
  const secret = [...all].filter(([, pieces]) => !isPlain(pieces));
  return {
    ...(plain.length > 0 && { env: Object.fromEntries(plain) }),
    ...(secret.length > 0 && { secretEnv: Object.fromEntries(secret) }),
  };
}

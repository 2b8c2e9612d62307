import { type Probe, probeSchema } from "../../model/service/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, validate } from "../syntax/table.ts";
import { withVariables } from "../task/interpolation.ts";
import { seconds } from "../task/values.ts";

type Header = NonNullable<Probe["headers"]>[number];

function readHeader(field: Field, context: ReadContext): Header {
  const { name, value } = readFields<Header>(field, {
    name: (part) => ({ name: part.text() }),
    value: (part) => ({ value: withVariables(part, context) }),
  });
  if (name === undefined || value === undefined) return field.fail("a header needs a name and a value");
  return { name, value };
}

export function readProbe(whole: Field, context: ReadContext): Probe {
  const probe = readFields<Probe>(whole, {
    type: (field) => {
      field.choice(["http"]);
      return {};
    },
    url: (field) => ({ url: withVariables(field, context).trim() }),
    method: (field) => ({ method: field.choice(probeSchema.shape.method.unwrap().options) }),
    headers: (field) => ({ headers: field.items().map((header) => readHeader(header, context)) }),
    body: (field) => ({ body: withVariables(field, context) }),
    timeout: (field) => ({ timeoutMs: field.parse(seconds) }),
    interval: (field) => ({ intervalMs: field.parse(seconds) }),
    ready_after: (field) => ({ readyAfter: field.integer() }),
    until_ready: (field) => ({ untilReady: field.boolean() }),
  });
  const { method = "get", body } = probe;
  if (body !== undefined && (method === "get" || method === "head"))
    whole.child("body")?.fail(`a ${method} request has none; set method to post`);
  return validate(probeSchema, probe, whole);
}

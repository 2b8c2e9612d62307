import type { JobSpec } from "../../model/job/spec.ts";
import { type Probe, probeSchema, type ServiceSpec, serviceSchema } from "../../model/service/spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { ignored, include, originOf, readFields, type Table, unsupported, validate } from "../syntax/table.ts";
import { withVariables } from "../task/interpolation.ts";
import { finishJob, type JobDraft, jobFields, stableName, unrunnable } from "../task/job.ts";
import { readRange, seconds, wholeNumber } from "../task/values.ts";

type Scaling = NonNullable<ServiceSpec["scaling"]>;
type ServiceDraft = JobDraft & ServiceSpec & { groupList: Field };

const SCALING_FIELDS: Table<Scaling> = {
  metric: (field) => void field.choice(["rps"]),
  target: (field) => ({ targetRps: field.number() }),
  window: (field) => ({ windowMs: field.parse(seconds) }),
  scale_up_delay: (field) => ({ upDelayMs: field.parse(seconds) }),
  scale_down_delay: (field) => ({ downDelayMs: field.parse(seconds) }),
};

/** Of dstack's `80:8000`, the second is the one that the program listens on. */
function readPort(field: Field): ServiceSpec["port"] {
  const text = field.text().trim().toLowerCase();
  if (text === "auto") return text;
  const port = Number(/^(?:(?:\d+|\*):)?(\d+)$/.exec(text)?.[1]);
  if (!(port >= 1 && port <= 65_535)) field.fail("must be a number from 1 to 65535, or auto");
  if (text.includes(":")) field.warn(`the program listens on ${port}, and is reached through the server's own port`);
  return port;
}

function readAuth(field: Field): ServiceSpec["auth"] {
  if (field.text().trim().toLowerCase() === "users") return "users";
  return field.asBoolean() ?? field.fail("must be true (for its owner), users (for every user) or false (for anyone)");
}

function readReplicas(field: Field): Partial<ServiceDraft> {
  if (field.kind === "list") return { groupList: field };
  const { min = 0, max = field.fail("needs an upper end, as in 1..4") } = readRange(field, wholeNumber);
  return { replicas: { min, max } };
}

function readScaling(field: Field): Scaling {
  const scaling = readFields(field, SCALING_FIELDS);
  return { ...scaling, targetRps: scaling.targetRps ?? field.fail("needs a target: requests a second per replica") };
}

type Header = NonNullable<Probe["headers"]>[number];

function readHeader(field: Field, context: ReadContext): Header {
  const { name, value } = readFields<Header>(field, {
    name: (part) => ({ name: part.text() }),
    value: (part) => ({ value: withVariables(part, context) }),
  });
  if (name === undefined || value === undefined) return field.fail("a header needs a name and a value");
  return { name, value };
}

function readProbe(whole: Field, context: ReadContext): Probe {
  const probe = readFields<Probe>(whole, {
    type: (field) => void field.choice(["http"]),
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

const SERVICE_FIELDS: Table<ServiceDraft> = {
  port: (field) => ({ port: readPort(field) }),
  replicas: readReplicas,
  scaling: (field) => ({ scaling: readScaling(field) }),
  groups: (field) => ({ groupList: field }),
  auth: (field) => ({ auth: readAuth(field) }),
  strip_prefix: (field) => ({ stripPrefix: field.boolean() }),
  rollout: (field) => ({ rollout: field.choice(["surge", "replace"]) }),
  startup_timeout: (field) => ({ startupTimeoutMs: field.parse(seconds) }),
  unhealthy_timeout: (field) => ({ unhealthyTimeoutMs: field.parse(seconds) }),

  rate_limits: unsupported("the proxy limits no rates; put one that does in front of the server"),
  max_duration: (field) => (field.asBoolean() ? {} : unsupported("a service runs until it is cancelled")(field)),
  model: ignored("there is no common endpoint for models; the program's own API is under /services/NAME/"),
  gateway: ignored("a service is reached at /services/NAME/ on any server"),
  https: ignored("a service is reached through the server, with the server's TLS"),
  retry: ignored("a replica that exits is always started again"),
};

/** All replicas are alike, so only a lone group has a meaning: its fields are the service's. */
function readGroup(list: Field, table: Table<ServiceDraft>, context: ReadContext): Partial<ServiceDraft> {
  const [group = list.fail("must not be empty"), second] = list.items();
  if (second) cannotRun(second, context, "not supported: several groups of replicas; make each a service of its own");
  const { groupList, ...draft } = readFields(group, { ...table, name: () => ({}), count: readReplicas });
  groupList?.fail("a group cannot hold groups");
  return draft;
}

function checkScaling(draft: Partial<ServiceDraft>, whole: Field): void {
  const { replicas: { min, max } = { min: 1, max: 1 }, scaling } = draft;
  if (min < max && !scaling) originOf(draft, ["replicas"], whole).fail("a range needs scaling, to say how many to run");
  if (min === max && scaling) originOf(draft, ["scaling"], whole).fail("needs a range of replicas, such as 1..4");
}

/** Reads `type: service`: dstack's service, with fields of Berth's own beside its fields. */
export function readService(whole: Field, context: ReadContext): JobSpec {
  const table: Table<ServiceDraft> = {
    ...jobFields(context),
    ...SERVICE_FIELDS,
    probes: (field) => ({ probes: field.items().map((probe) => readProbe(probe, context)) }),
    router: unrunnable(
      "requests are balanced over all ready replicas; run the router as a service of its own",
      context,
    ),
  };
  const { groupList, ...draft } = readFields(whole, table);
  if (groupList) include<ServiceDraft>(draft, readGroup(groupList, table, context), groupList);
  if (draft.port === undefined) whole.fail("a service needs a port: the one that its program listens on, or auto");
  checkScaling(draft, whole);

  const service = validate(serviceSchema.strip(), draft, whole);
  const { port, replicas, scaling, auth, stripPrefix, rollout, probes, ...rest } = draft;
  const { startupTimeoutMs, unhealthyTimeoutMs, ...job } = rest;
  return finishJob({ ...job, name: stableName(whole, "service", context), service }, whole, context);
}

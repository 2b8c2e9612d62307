import type { Retry, Template } from "../../model/workflow/spec.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import {
  accepted,
  each,
  ignored,
  readFields,
  readListed,
  type Table,
  textFields,
  unsupported,
} from "../syntax/table.ts";
import { type Callees, readDag, readSteps } from "./calls.ts";
import { addRun, onlyContainer } from "./container.ts";
import { kubernetesOnly, oneOf } from "./fields.ts";
import { POD_FIELDS, type Pod, readPodMetadata } from "./pod.ts";
import { readExpression } from "./text.ts";
import { INPUT_FIELDS, OUTPUT_FIELDS } from "./values.ts";

/** What a workflow gives each of its templates. */
export interface WorkflowDefaults {
  context: ReadContext;
  pod: Partial<Pod>;
  defaults?: Field;
  retry?: Retry;
}

const RUNS = ["container", "script", "containerSet"];
const BODIES = [...RUNS, "steps", "dag", "suspend"];
const FOR_PODS = ["timeout", "activeDeadlineSeconds", "nodeSelector"];

const REFUSED: Table<unknown> = {
  resource: unsupported("templates that act on Kubernetes objects"),
  http: unsupported("HTTP templates; run curl in a container"),
  data: unsupported("data templates, which read an artifact repository"),
  plugin: unsupported("executor plugins"),
  daemon: unsupported("steps that stay up for others; run a service beside the workflow"),
  ...each("sidecars initContainers", unsupported("several containers in one pod")),
  memoize: unsupported("cached results; every step runs"),
  pendingTimeout: unsupported("a limit on the wait alone; timeout limits the wait and the run together"),
};

export function readRetry(whole: Field): Retry {
  const { on, ...retry } = readFields<Retry>(whole, {
    limit: (field) => ({ limit: field.text() }),
    expression: (field) => ({ when: readExpression(field) }),
    retryPolicy: (field) => {
      const on = oneOf<Retry["on"]>(field, {
        OnFailure: ["Failed"],
        OnError: ["Error"],
        Always: ["Failed", "Error"],
        OnTransientError: [],
      });
      if (on.length === 0) field.warn("a step is tried again only if its node is lost, as every task is");
      return { on };
    },
    backoff: (field) => {
      const parts = readFields(field, textFields("duration", "factor", "cap", "maxDuration"));
      return { backoff: { ...parts, duration: field.required("duration").text() } };
    },
    affinity: ignored("the next try may be on the same node"),
  });
  return { ...retry, on: on ?? (retry.when === undefined ? ["Failed"] : ["Failed", "Error"]) };
}

export function readMutexes(whole: Field): string[] {
  const nameOf = (mutex: Field): string => {
    readFields(mutex, {
      ...accepted("name database"),
      namespace: ignored("a mutex is shared by one user's workflows"),
    });
    return mutex.required("name").text();
  };
  const { one = [], many = [] } = readFields<{ one: string[]; many: string[] }>(whole, {
    mutex: (field) => ({ one: [nameOf(field)] }),
    mutexes: (field) => ({ many: field.items().map(nameOf) }),
    ...each(
      "semaphore semaphores",
      unsupported("their sizes are kept outside the workflow; use mutexes or parallelism"),
    ),
  });
  return [...one, ...many];
}

function readSuspend(whole: Field): Template["pause"] {
  return readFields<{ duration: string }>(whole, { duration: (field) => ({ duration: field.text() || undefined }) });
}

function templateFields(callees: Callees): Table<Template & Pod> {
  return {
    ...accepted("name annotations container script containerSet"),
    steps: (field) => ({ stages: readSteps(field, callees) }),
    dag: (field) => readDag(field, callees),
    suspend: (field) => ({ pause: readSuspend(field) }),
    inputs: (field) => readFields(field, INPUT_FIELDS),
    outputs: (field) => readFields(field, OUTPUT_FIELDS),
    retryStrategy: (field) => ({ retry: readRetry(field) }),
    synchronization: (field) => ({ mutexes: readMutexes(field) }),
    parallelism: (field) => ({ parallelism: field.integer() }),
    failFast: (field) => ({ failFast: field.boolean() }),
    timeout: (field) => ({ timeout: field.text() }),
    activeDeadlineSeconds: (field) => ({ timeLimit: field.text() }),
    metadata: readPodMetadata,
    ...POD_FIELDS,
    ...kubernetesOnly("priority priorityClassName progress"),
    archiveLocation: ignored("logs and files are kept in Berth's own store"),
    ...REFUSED,
  };
}

function bodyOf(template: Field): string {
  readListed(template, REFUSED);
  const [body, second] = BODIES.filter((name) => template.given(name));
  if (second) template.required(second).fail(`cannot stand beside ${body}; a template has one body`);
  if (body && !RUNS.includes(body)) {
    for (const name of FOR_PODS)
      template.given(name)?.fail(`not supported: on ${body}; put it on the templates that run containers`);
  }
  return body ?? "";
}

export function readTemplate(
  own: Field,
  callees: Callees,
  { context, pod, defaults, retry }: WorkflowDefaults,
): Template {
  const body = bodyOf(own);
  const applies = (name: string): boolean =>
    BODIES.includes(name) ? name === body : RUNS.includes(body) || !FOR_PODS.includes(name);
  const whole = own.over(defaults?.keeping(applies));
  const { app, queue, on, needs, security, ...rest } = { ...pod, ...readFields(whole, templateFields(callees)) };
  if (!body) own.unnamed().fail(`a template needs one of ${BODIES.join(", ")}`);
  const template: Template = { retry, ...rest, line: own.line };
  if (RUNS.includes(body)) {
    const container = body === "containerSet" ? onlyContainer(whole.required(body)) : whole.required(body);
    const placement = { ...(app && { app }), ...(queue && { queue }), ...(on && { on }) };
    addRun(template, container, { ...placement, needs, security }, context);
  }
  return template;
}

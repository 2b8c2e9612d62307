import { burn, PRICES } from "../../../model/base/fuel.ts";
import { InputError } from "../../../model/base/refusal.ts";
import { parseGoDuration, render } from "../../../model/expressions/text.ts";
import type { Download, Upload } from "../../../model/job/file-spec.ts";
import { withDefaults } from "../../../model/job/program.ts";
import { type JobSpec, jobSpecSchema } from "../../../model/job/spec.ts";
import { publicName } from "../../../model/records/workflow.ts";
import { toSubmission } from "../../../model/submission/split.ts";
import { own } from "../../../model/workflow/graph.ts";
import { admitFor, refuseTooManyBytes } from "../../lifecycle/admission.ts";
import { knowsApp } from "../../lifecycle/apps.ts";
import { create } from "../../lifecycle/create.ts";
import type { Recalled } from "../../state/live/controller.ts";
import type { State } from "../../state/state.ts";
import { ownScope } from "./scope.ts";
import { changeStep } from "./steps.ts";
import { renderAll } from "./values.ts";
import type { Step } from "./workflow.ts";

export function durationOf(step: Step, text: string | undefined, nowMs: number): number | undefined {
  return text === undefined ? undefined : Math.max(0, Math.round(parseGoDuration(render(text, ownScope(step, nowMs)))));
}

function filesOf(step: Step, nowMs: number): { uploads: Upload[]; downloads: Download[] } {
  const { template, record } = step;
  const at = (path: string): string => render(path, ownScope(step, nowMs));
  const uploads = Object.entries(template.inputFiles ?? {}).flatMap(([name, { path }]) => {
    const file = own(record.inputFiles, name);
    return file && path ? { ...file, path: at(path) } : [];
  });
  const values = Object.entries(template.outputs ?? {}).flatMap(([name, { path }]) =>
    path ? { name, path: at(path), text: true } : [],
  );
  const files = Object.entries(template.outputFiles ?? {}).flatMap(([name, { path }]) =>
    path ? { name, path: at(path) } : [],
  );
  return { uploads, downloads: [...values, ...files] };
}

function specOf(state: State, step: Step, timeoutMs: number | undefined): JobSpec {
  const { template, workflow, record } = step;
  const run = renderAll(template.run, ownScope(step, state.nowMs)) as JobSpec;
  const { uploads, downloads } = filesOf(step, state.nowMs);
  if (uploads.length > 0) run.uploads = [...(run.uploads ?? []), ...uploads];
  if (downloads.length > 0) run.downloads = [...(run.downloads ?? []), ...downloads];
  const limitMs = durationOf(step, template.timeLimit, state.nowMs) ?? run.timeLimitMs ?? timeoutMs;
  if (limitMs !== undefined) run.timeLimitMs = Math.max(1, limitMs);
  burn(PRICES.record + JSON.stringify(run).length);
  const checked = jobSpecSchema.safeParse(run);
  const [issue] = checked.error?.issues ?? [];
  if (issue) throw new InputError(`its ${issue.path.join(".")} is no good: ${issue.message}`);
  const name = [...`${workflow.job.record.name}/${publicName(record)}`].slice(0, 200).join("");
  return { app: workflow.record.app, ...withDefaults(checked.data as JobSpec, workflow.program.defaults), name };
}

/** Submits a run's next try as a job of its own, unless the store must first be asked about its application. */
export function launch(state: State, step: Step, recalled: Recalled): boolean {
  const { workflow, record, template } = step;
  const { job: parent } = workflow;
  const timeoutMs = durationOf(step, template.timeout, state.nowMs) || undefined;
  const spec = specOf(state, step, timeoutMs);
  if (!knowsApp(state, parent.record.user, spec.app as string, recalled)) {
    state.agenda.awaitingPast.add(step);
    return false;
  }
  const { submission, contents } = toSubmission(spec, state.settings.hash);
  for (const { text } of contents) burn(text.length * PRICES.character);
  const admitted = refuseTooManyBytes(state, parent.record.user) ?? admitFor(state, parent, submission);
  if (!admitted.ok) throw new InputError(admitted.refusal.message);
  const link = { workflow: record.job, number: record.number, task: record.task as number };
  const job = create(
    state,
    admitted.value,
    { parent: record.job, step: link, suspensions: parent.record.suspensions },
    recalled.past,
  );
  state.outbox.keep({ job: job.record.id, contents });
  changeStep(state, step, {
    phase: "running",
    startedAtMs: record.startedAtMs ?? state.nowMs,
    dueAtMs: timeoutMs ? state.nowMs + timeoutMs : null,
    run: { job: job.record.id, placed: false, exitCode: null, sinceMs: state.nowMs },
  });
  return true;
}

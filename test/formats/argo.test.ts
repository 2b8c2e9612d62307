import { describe, expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";
import { played } from "./workflow-play.ts";

const SAY =
  "name: say, inputs: {parameters: [{name: x, default: hi}]}, container: {image: i, command: [echo, '{{inputs.parameters.x}}']}";
const RUN = "container: {image: i, command: [x]}";

/** The first template is `main`, on line 7, and each other has the next line. */
const argo = ([main, ...others]: string[], rest = "", kind = "Workflow", name = "w") =>
  `apiVersion: argoproj.io/v1alpha1\nkind: ${kind}\nmetadata: {name: ${name}}\nspec:\n  entrypoint: main\n  templates:\n` +
  [`name: main, ${main}`, ...others].map((template) => `  - {${template}}\n`).join("") +
  `  ${rest}\n`;
const say = (name: string, x: string, rest = "") =>
  `{name: ${name}, template: say, arguments: {parameters: [{name: x, value: "${x}"}]}, ${rest}}`;

describe("reading", () => {
  test("an argument wins over a default, and --param over the file", () => {
    const main = `steps: [[${say("a", "{{workflow.parameters.p}}")}, {name: b, template: say}]]`;
    const w = played(argo([main, SAY], "arguments: {parameters: [{name: p, value: 1}]}"), {
      params: { p: "{{item}}" },
    });
    expect(w.running().map(w.command)).toEqual(["echo {{item}}", "echo hi"]);
  });

  test("a DAG follows dependencies, loops over a result, and keeps only the results that are used", () => {
    const b = say("b", "{{item.k}}", "dependencies: [a], withParam: '{{tasks.a.outputs.result}}'");
    const file = argo([`dag: {tasks: [{name: a, template: list}, ${b}]}`, SAY, `name: list, ${RUN}`]);
    const { list, say: other } = specOf(file).workflow.templates;
    expect([list.run.keepResult, other.run.keepResult]).toEqual([true, undefined]);
    const w = played(file).end("a", 0, { result: '[{"k":"x"},{"k":[1]}]' });
    expect(w.running().map(w.command)).toEqual(["echo x", "echo [1]"]);
  });

  test("an inline template sees its caller's item", () => {
    const inline = "{container: {image: i, command: [echo, '{{item}}']}}";
    const w = played(argo([`steps: [[{name: a, withSequence: {start: 2, end: 1}, inline: ${inline}}]]`]));
    expect(w.running().map(w.command)).toEqual(["echo 2", "echo 1"]);
  });

  test("an artifact goes from one step to the next", () => {
    const from = "arguments: {artifacts: [{name: f, from: '{{steps.a.outputs.artifacts.f}}'}]}";
    const file = { blob: "a".repeat(64), bytes: 1 };
    const w = played(
      argo([
        `steps: [[{name: a, template: make}], [{name: b, template: use, ${from}}]]`,
        `name: make, ${RUN}, outputs: {artifacts: [{name: f, path: /tmp/out}]}`,
        `name: use, ${RUN}, inputs: {artifacts: [{name: f, path: /tmp/in}]}`,
      ]),
    ).end("a", 0, { files: { f: file } });
    expect(w.payload("b")).toMatchObject({ uploads: [{ ...file, path: "/tmp/in" }], privateTmp: true });
  });

  test("a retry's expression sees the last try, and the exit handler the end", () => {
    const retry = `retryStrategy: {limit: 5, expression: "lastRetry.exitCode == '2'"}`;
    const last = "name: last, container: {image: i, command: [echo, '{{workflow.status}}']}";
    const w = played(argo([`${RUN}, ${retry}`, last], "onExit: last"));
    expect(w.end("main", 2).running()).toEqual(["main"]);
    expect(w.end("main", 1).command("onExit")).toBe("echo Failed");
  });

  test("a container is a job, in the application and the queue that its labels name", () => {
    const resources = "resources: {requests: {cpu: 500m}, limits: {memory: 1Gi, nvidia.com/gpu: 1}}";
    const container = `{image: i, command: [a], args: ['$(V)', '$$(V)'], env: [{name: V, value: 1}], ${resources}}`;
    const labels = "metadata: {labels: {applicationId: '{{workflow.name}}', queue: root.q}}";
    expect(specOf(argo([`container: ${container}, ${labels}`])).workflow.templates.main.run).toEqual({
      ...{ command: ["a", "1", "$(V)"], env: { V: "1" }, container: { image: "i", entrypoint: [] } },
      ...{ cpus: 0.5, memory: 2 ** 30, gpus: 1, app: "{{workflow.name}}", queue: "root.q" },
    });
  });

  test("a WorkflowTemplate is found in the file or among the stored ones", () => {
    const library = argo([`steps: [[${say("a", "whole")}]]`, SAY], "", "WorkflowTemplate", "lib");
    const caller = argo(["steps: [[{name: a, templateRef: {name: lib, template: say}}]]"]);
    const whole = caller.replace(/ {2}entrypoint.*/s, "  workflowTemplateRef: {name: lib}");
    const templates = [{ user: "a", name: "lib", text: library }];
    expect(played(`${library}---\n${caller}`).command("a")).toBe("echo hi");
    expect(played(whole, { templates }).command("a")).toBe("echo whole");
    expect(refusal(caller, { templates: [] })).toContain(":7: step a: templateRef: there is no WorkflowTemplate lib");
    expect(read(caller, { checkOnly: true }).warnings).toEqual([expect.stringContaining("its steps are not checked")]);
  });

  test("a CronWorkflow is a schedule, with Argo's defaults", () => {
    const cron = (fields: string) =>
      `{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: c}, spec: {${fields}, workflowSpec: {entrypoint: say, templates: [{${SAY}}]}}}`;
    expect(specOf(cron("schedule: '@daily'")).schedule).toEqual({ cron: ["@daily"], overlap: "allow", catchUpMs: 0 });
    const all = "schedules: ['0 9 * * *'], timezone: Asia/Tokyo, concurrencyPolicy: Forbid, startingDeadlineSeconds: 9";
    expect(specOf(cron(all)).schedule).toMatchObject({ timeZone: "Asia/Tokyo", overlap: "skip", catchUpMs: 9000 });
    expect(refusal(cron("schedule: '@daily', when: '{{cronworkflow.x}}'"))).toContain("there is no cronworkflow.x");
  });

  test("what changes no result warns", () => {
    expect(read(argo([RUN, SAY], "podGC: {strategy: OnPodSuccess}")).warnings).toEqual([
      "f.yml:8: templates: nothing calls this template",
      "f.yml:9: podGC: ignored: it is for Kubernetes",
    ]);
  });
});

test.each([
  ["resource", "resource: {action: create, manifest: x}"],
  ["http", "http: {url: x}"],
  ["data", "data: {source: {}}"],
  ["plugin", "plugin: {x: {}}"],
  ["daemon", `daemon: true, ${RUN}`],
  ["sidecars", `sidecars: [{name: s}], ${RUN}`],
  ["memoize", `memoize: {key: k}, ${RUN}`],
  ["containerSet", "containerSet: {containers: [{name: a}, {name: b}]}"],
  ["volumeMounts", "container: {image: i, volumeMounts: [{name: v}]}"],
  ["semaphores", `synchronization: {semaphores: [{}]}, ${RUN}`],
  ["s3", `inputs: {artifacts: [{name: f, s3: {key: k}}]}, ${RUN}`],
])("%s is refused by name, with its step and line", (name, template) => {
  const file = argo(["steps: [[{name: a, template: t}]]", `name: t, ${template}`]);
  expect(refusal(file)).toMatch(new RegExp(`^f.yml:8: step a, template t: ${name}: not supported`));
});

test.each([
  [`dag: {tasks: [${say("a", "", "depends: b")}, ${say("b", "", "depends: a")}]}`, "step a: it depends on itself"],
  [`dag: {tasks: [${say("a", "", "dependencies: [z]")}]}`, "step a: it depends on z, but there is no such step"],
  [`dag: {tasks: [${say("a", "")}, ${say("b", "", "depends: a.Done")}]}`, "step b: Done is none of Succeeded"],
  [`dag: {tasks: [${say("a", "", "dependencies: []")}, ${say("b", "", "depends: a")}]}`, "cannot stand in a DAG"],
  [`dag: {target: z, tasks: [${say("a", "")}]}`, "its target z is no step"],
  ["steps: [[{name: a, template: sey}]]", 'step a: template: there is no template sey; the nearest known one is "say"'],
  ["steps: [[{name: a, template: main}]]", "step a: it calls main again without end"],
  ["steps: [[{name: a}]]", "step a: it needs one of template, templateRef and inline"],
  ["steps: [{name: a, template: say}]", "each entry is a list of steps"],
  [`steps: [[${say("a", "{{workflow.parameters.p}}")}]]`, "step a: .*the workflow has no parameter p"],
  [`steps: [[${say("a", "{{inputs.parameters.p}}")}]]`, "step a: .*the template has no input parameter p"],
  [`steps: [[${say("a", "{{steps.z.outputs.result}}")}]]`, "step a: .*there is no step z"],
  [`steps: [[${say("a", "")}, ${say("b", "{{steps.a.status}}")}]]`, "step b: .*a may not have ended"],
  [`steps: [[${say("a", "{{=1 +}}")}]]`, "step a: {{=1 \\+}}: "],
  [`steps: [[${say("a", "{{=process.exit()}}")}]]`, "step a: .*exit"],
  [`steps: [[${say("a", "", "when: a ==")}]]`, "step a: the condition a =="],
  [`steps: [[${say("a", "", "withItems: [1], withParam: '[]'")}]]`, "step a: withParam: withItems on line 7 sets"],
  [`steps: [[${say("a", "", "hooks: {running: {template: say}}")}]]`, "step a: running: not supported"],
  ["suspend: {duration: 1d}", '"1d" is not a duration'],
  [`${RUN}, inputs: {parameters: [{name: p}]}`, "it gives no value for main's parameter p"],
  [`${RUN}, outputs: {artifacts: [{name: f, path: /var/f}]}`, "with --no-containers: /var/f would be the node's own"],
  ["container: {image: i}", "with --no-containers: an image's own command"],
])("%s is refused: %s", (main, message) => {
  expect(refusal(argo([main, SAY]), { noContainers: true })).toMatch(new RegExp(`^f.yml:[57]: .*${message}`));
});

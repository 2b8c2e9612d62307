import { scenario } from "./scenario.ts";

/** A template that runs its words, with an input for each `{{inputs.parameters.NAME}}` among them. */
export function run(words = "true", rest = {}) {
  const inputs = Object.fromEntries([...words.matchAll(/inputs\.parameters\.(\w+)/g)].map(([, name]) => [name, {}]));
  return { inputs, run: { command: words.split(" "), keepResult: true }, ...rest };
}

export const call = (name, rest = {}) => ({ name, template: "work", ...rest });

export const workflowOf = (main, templates = {}, rest = {}) => ({
  entry: { template: "main" },
  templates: { main, work: run(), ...templates },
  ...rest,
});

/** One workflow on a node with room for all of it, with its steps known by name. */
export function story(main, templates = {}, rest = {}, { c = scenario().join("n1", { cpus: 64 }), ...spec } = {}) {
  const id = c.submit("a", { name: "w", workflow: workflowOf(main, templates, rest), ...spec });
  const processes = () => c.running().filter(({ job }) => c.job(job).step?.workflow === id);
  const nameOf = ({ job }) => steps()[c.job(job).step.number].name;
  const steps = () => c.past.steps.filter(({ job }) => job === id);
  const find = (name) => processes().find((process) => nameOf(process) === name) ?? fail(`${name} is not running`);
  const self = {
    c,
    id,
    steps,
    running: () => processes().map(nameOf),
    command: (name) => c.content(find(name).payload).commands[0].join(" "),
    payload: (name) => c.content(find(name).payload),
    outcomes: () =>
      Object.fromEntries(
        steps().flatMap(({ name, outcome, superseded, number }) => (superseded || !number ? [] : [[name, outcome]])),
      ),
    end(name, exitCode = 0, { files, ...outputs } = {}) {
      const process = find(name);
      const missing = files && Object.keys(files).map((file) => ({ part: "file", name: file, state: "uploading" }));
      c.exit(process, exitCode, undefined, { outputs: { result: "", ...outputs }, missing });
      for (const file in files) c.upload(process, "stored", { name: file, stored: files[file] });
      return self;
    },
    get job() {
      return c.job(id);
    },
  };
  return self;
}

function fail(message) {
  throw new Error(message);
}

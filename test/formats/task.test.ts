// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test use that syntax.
import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";

const GIB = 2 ** 30;
const task = (fields: string) => `type: task\nname: t\ncommands: [work]\n${fields}`;

function run(command: unknown, env = {}) {
  const [program, ...words] = command as string[];
  const { stdout, status } = spawnSync(program!, words, { encoding: "utf8", env: { PATH: process.env.PATH, ...env } });
  return { stdout, status };
}

test("what is left out is left to the cluster's defaults", () => {
  expect(specOf(task("resources:"))).toEqual({ name: "t", command: ["/bin/bash", "-c", "work"], dialect: "dstack" });
});

test("a script without a name is called after its file", () => {
  expect(specOf("type: task\ncommands: [work]").name).toBe("f");
});

test.each<[string, object]>([
  ["resources: {cpu: 5E-01, memory: 8}", { cpus: 0.5, memory: 8 * GIB }],
  [
    "resources: {cpu: 'arm:4..', memory: 512MB..2GB}\non: {rack: a}",
    { cpus: 4, memory: GIB / 2, on: { arch: "arm", rack: "a" } },
  ],
  ["resources: {cpu: {arch: x86, count: {min: 2, max: 8}}}", { cpus: 2, on: { arch: "x86" } }],
  ["resources: {gpu: 24GB..}", { gpus: 1, gpuMemory: 24 * GIB }],
  ["resources: {gpu: '2:A100,H100:NVIDIA'}", { gpus: 2, gpuModels: ["A100", "H100"], gpuVendor: "nvidia" }],
  ["resources: {gpu: {count: 4, total_memory: 160GB}}", { gpus: 4, gpuMemory: 40 * GIB }],
  ["resources: {counts: {licence: 2}}", { resources: { licence: 2 } }],
  ["env: [A=b=c, EMPTY=, TOKEN]", { env: { A: "b=c", EMPTY: "", TOKEN: "from outside" } }],
  ["env: {A: '${{ env.TOKEN }}', B: '$${{ x }}'}", { env: { A: "from outside", B: "${{ x }}" } }],
  ["max_duration: 90\nstop_duration: 1 m", { timeLimitMs: 90_000, stopGraceMs: 60_000 }],
  ["nodes: 2\nstop_criteria: master-done\npriority: 50", { nodes: 2, stopWhen: "master-done", priority: 50 }],
  ["retry: true", { retries: 3 }],
  ["retry: true\nretries: 7", { retries: 7 }],
  ["array: [1-9:2, 20]\nmax_parallel: 2", { array: "1-9:2,20", maxParallel: 2 }],
  ["items: [a, 01]\nworking_dir: /data\noutput: out.txt", { items: ["a", "01"], cwd: "/data", output: "out.txt" }],
  [
    "after: 3\nafter_any: [4]\nstart: 2027-01-05 09:00",
    { after: [3], afterAny: [4], startAt: "2027-01-05T08:00:00.000Z" },
  ],
  ["queue: q\napp: a\nreservation: r\ntags: {k: v}", { queue: "q", app: "a", reservation: "r", tags: { k: "v" } }],
  ["at_most_once: yes\nexclusive: true\npreemptible: false", { atMostOnce: true, exclusive: true, preemptible: false }],
])("%j", (fields, expected) => expect(specOf(task(fields))).toMatchObject(expected));

test.each(["max_duration: off", "retry: {on_events: [no-capacity]}", "docker: false", "resources: {cpu: ..64}"])(
  "%s asks for nothing",
  (fields) => expect(specOf(task(fields))).toEqual(specOf(task(""))),
);

test("ranges and fields that change nothing are pointed out", () => {
  expect(read(task("spot_policy: auto\nresources:\n  cpu: 2..8\n  disk: 100GB")).warnings).toEqual([
    expect.stringMatching(/^f\.yml:4: spot_policy: ignored/),
    "f.yml:6: cpu: the range 2..8 asks for its lower end, 2",
    expect.stringMatching(/^f\.yml:7: disk: ignored/),
  ]);
});

test.each([
  ["resources:\n  memroy: 1", ':5: unknown field "memroy"; the nearest known one is "memory"'],
  ["maxParallel: 1", '"max_parallel"'],
  ["resources:\n  cpu: 8..2", ":5: cpu: the range 8..2 runs backwards"],
  ["resources:\n  cpu: 0", ":5: cpu: must be at least 0.001"],
  ["resources:\n  gpu: A100:1:2", ":5: gpu: 2 contradicts"],
  ["resources:\n  gpu: A100::2", "has an empty part"],
  ["env:\n  - A=1\n  - UNSET", ":6: env: UNSET is not set"],
  ["env: [A=1, A=2]", "A is listed twice"],
  ["env: ['A=${{ x']", "never closed"],
  ["working_dir: here", ":4: working_dir: must be an absolute path"],
  ["nodes: 1.5", ":4: nodes: 1.5 is not a whole number"],
  ["array: 9-1", ":4: array: the range 9-1 runs backwards"],
  ["max_duration: 1:30", "is ambiguous"],
  ["command: [other]", "sets the same thing"],
  ["groups: [{commands: [a]}]", ":3: commands: cannot stand beside groups"],
  ["array: 1-2\nitems: [a]", "f.yml:1: "],
])("%j is refused", (fields, reason) => expect(refusal(task(fields))).toContain(reason));

describe("commands", () => {
  const commandOf = (fields: object) => specOf(JSON.stringify({ type: "task", ...fields })).command;

  test("share one shell, and stop at the first that fails", () => {
    expect(run(commandOf({ commands: ["A=1", "echo $A\n", "exit 3", "echo no"] }))).toEqual({
      stdout: "1\n",
      status: 3,
    });
  });

  test("all run, whatever each ends in", () => {
    const commands = ["true &", "echo a # note", "# note", "cat <<END\nb\nEND", "echo c;", "echo d"];
    expect(run(commandOf({ commands, shell: "sh" }))).toEqual({ stdout: "a\nb\nc\nd\n", status: 0 });
  });

  test("are an entrypoint's arguments", () => {
    expect(commandOf({ entrypoint: "env 'A=b c'", commands: ["x y"] })).toEqual(["env", "A=b c", "x y"]);
  });

  test("command is taken word for word, and shell syntax in a string is refused", () => {
    expect(commandOf({ command: ["echo", "$$ ${{ x }}"] })).toEqual(["echo", "$$ ${{ x }}"]);
    expect(commandOf({ command: "echo 'a b'" })).toEqual(["echo", "a b"]);
    expect(refusal("type: task\ncommand: a | b")).toContain("use commands");
  });

  test("a group learns another's address, inside any quotes", () => {
    const { groups } = specOf(`
      type: task
      groups:
        - { nodes: 2, commands: [serve], resources: { gpu: 1 } }
        - commands:
            - echo '\${{ groups[0].nodes[1].IP_ADDRESS }} "$x"' \${{ groups[1].nodes[0].IP_ADDRESS }}`);
    expect(groups).toMatchObject([{ nodes: 2, gpus: 1, command: ["/bin/bash", "-c", "serve"] }, { nodes: 1 }]);
    const { command } = (groups as { command: string[] }[])[1]!;
    expect(run(command, { BERTH_NODE_ADDRESSES: "n0,n1,n2" }).stdout).toBe('n1 "$x" n2\n');
  });
});

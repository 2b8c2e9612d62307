import fc from "fast-check";
import { expect, test } from "vitest";
import { SEEDED } from "../model/properties.ts";
import { read, refusal, specOf } from "./read.ts";

const TASK = "type: task\nname: café\ncommands:\n  - |\n    echo a\n    echo b\n";

test.each<[string, string | Uint8Array]>([
  ["a byte-order mark", `\ufeff${TASK}`],
  ["CRLF", TASK.replaceAll("\n", "\r\n")],
  ["CR", TASK.replaceAll("\n", "\r")],
  ["UTF-16LE", Buffer.from(`\ufeff${TASK}`, "utf16le")],
  ["empty documents around it", `---\n# nothing\n---\n${TASK}---\n`],
  ["JSON with tabs", JSON.stringify({ type: "task", name: "café", commands: ["echo a\necho b"] }, null, "\t")],
])("%s changes nothing", (_, content) => expect(specOf(content)).toEqual(specOf(TASK)));

test("a file may hold several documents, and lines count through them all", () => {
  expect(read(`${TASK}---\ntype: queues\n`).documents.map(({ type }) => type)).toEqual(["task", "queues"]);
  expect(refusal(`${TASK}---\ntype: queues\nordr: fifo\n`)).toMatch(/^f\.yml:9: unknown field "ordr".*"order"/);
});

test("text keeps its spelling", () => {
  expect(specOf("type: task\ncommand: [true, 007, 1.10, no]\nenv: {V: 3.10}")).toMatchObject({
    command: ["true", "007", "1.10", "no"],
    env: { V: "3.10" },
  });
});

test("anchors and merges work, and a mapping's own fields win", () => {
  const file = "type: queues\nqueues:\n  a: &a {weight: 2, order: fifo}\n  b: {weight: 3, <<: *a}";
  expect(specOf(file)).toMatchObject({ root: { queues: [{ weight: 2 }, { name: "b", weight: 3, order: "fifo" }] } });
});

const bomb = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
const chain = Array.from({ length: 200 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`).join("\n");

test.each<[string, string | Uint8Array, RegExp]>([
  ["nothing", "# only this\n", /:1: the file is empty/],
  ["prose", "hello", /:1: expected fields/],
  ["no type", "name: x\ncommands: [a]", /:1: the field "type" is missing/],
  ["a misspelt type", "\ntype: tsak", /:2: type: unknown type "tsak".*"task"/],
  ["a gateway", "type: gateway", /not supported: gateway/],
  ["an empty workflow", "apiVersion: argoproj.io/v1alpha1\nkind: Workflow", /:1: the field "metadata" is missing/],
  ["a script with no directive", "#!/bin/sh\nsrun a: b: c", /:1: this is a script with no #SBATCH/],
  ["two trees of queues", "type: queues\n---\ntype: queues", /:3: these queues would replace/],
  ["a repeated field", "type: task\nname: a\nname: b", /:3: name is already set on line 2/],
  ["a tab", "type: task\nenv:\n\tA: b", /:3: .*indent with spaces/],
  ["a no-break space", "type:\u00a0task\nname: a", /:1: .*no-break spaces/],
  ["a Markdown fence", `\`\`\`yaml\n${TASK}`, /:1: .*Markdown fence/],
  ["an open bracket", "type: task\ncommands: [a\n", /:2: not valid YAML/],
  ["a bare star", "type: queues\nsubmit: *\n", /:2: .*quotes/],
  ["a dropped exclamation mark", "type: task\ncommands:\n  - ! grep x y", /:3: .*quotes/],
  ["a colon in a command", "type: task\ncommands:\n  - echo a: b", /:3: commands: .*put quotes around/],
  ["an inherited name", "type: task\nconstructor: x", /:2: unknown field "constructor"/],
  ["a terminal escape", 'type: task\nenv: {"\\e[2J": []}', /:2: \\u\{1b\}\[2J: a variable/],
  ["Latin-1", Buffer.from(TASK, "latin1"), /:2: this line is not valid UTF-8/],
  ["binary data", Buffer.from([0x1f, 0x8b, 8, 0, 0]), /not a text file/],
  ["too much", `${TASK}#${"x".repeat(4 * 1024 * 1024)}`, /larger than the limit of 4MiB/],
  ["an alias bomb", `a0: &a0 x\n${bomb}`, /aliases make the file larger/],
  ["an alias of itself", "a: &a [*a]", /no &a comes before this/],
  ["nesting", `a: ${"[".repeat(101)}${"]".repeat(101)}`, /nested more than 100 deep/],
  ["nesting without end", `a: ${"[".repeat(4_000_000)}`, /nested more than 100 deep/],
  ["nesting through aliases", `a0: &a0 x\n${chain}`, /nested more than 100 deep/],
])("%s is refused", (_, content, reason) => expect(refusal(content)).toMatch(reason));

test("any value in any field is read, or refused with a line", () => {
  const fields = {
    task: "commands command entrypoint env resources groups retry array after start on max_duration nodes",
    service: "port replicas scaling groups probes image volumes registry_auth fleets python user working_dir",
    fleet: "ssh_config nodes provider blocks labels idle_duration resources env",
    queues: "queues placement limits submit submitacl properties preemption partitions childtemplate resources",
    reservation: "start end duration repeat until time_zone hosts memory on",
  };
  const names = Object.values(fields).join(" ").split(" ").concat("name", "cpu", "gpu", "max", "users", "filter");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, true, 0, -1, 2, 1e30, "", "a", "root", "1h", "..", "*", "now", "'", "${{"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...names), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const valid = {
    task: { commands: ["a"] },
    service: { commands: ["a"], port: 1 },
    fleet: { provider: "local", nodes: 1 },
    queues: {},
    reservation: { name: "r", start: "now", duration: "1h", nodes: 1 },
  };
  for (const type of ["task", "service", "fleet", "queues", "reservation"] as const) {
    const property = fc.property(fc.constantFrom(...fields[type].split(" ")), value, (name, content) => {
      expect(refusal(JSON.stringify({ type, ...valid[type], [name]: content }))).toMatch(/^(accepted|f\.yml:1: )/);
    });
    fc.assert(property, { ...SEEDED, numRuns: 600 });
  }
});

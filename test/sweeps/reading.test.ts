import fc from "fast-check";
import { expect, test } from "vitest";
import { parseItems } from "../../src/cli/input/items.ts";
import { parseTable } from "../../src/cli/input/rows.ts";
import { csvCell } from "../../src/cli/jobs/task-csv.ts";
import { forSystem, textOfBytes } from "../../src/model/base/raw-text.ts";
import { expandPlaceholders } from "../../src/model/job/placeholders.ts";
import type { JobSpec } from "../../src/model/job/spec.ts";
import { storedPoint } from "../../src/model/job/sweep.ts";
import { checkJobSpec } from "../../src/model/submission/job-checks.ts";
import { toSubmission } from "../../src/model/submission/split.ts";
import { sha256 } from "../../src/platform/hash.ts";

const TABLE = {
  columns: ["name", "dose"],
  rows: [
    ["Zoë €", "0,5"],
    ['a "b"\nc', ""],
  ],
};
const COMMAS = 'name,dose\nZoë €,"0,5"\n"a ""b""\nc",\n';
const SEMICOLONS = 'name;dose\r\nZoë €;0,5\r\n"a ""b""\nc";\r\n';
const utf16 = Buffer.from(`\uFEFF${SEMICOLONS.replaceAll(";", "\t")}`, "utf16le");

test.each([
  ["commas", COMMAS],
  ["a byte-order mark and CRLF", `\uFEFF${COMMAS.replaceAll("\n", "\r\n")}`],
  ["CR alone, and no last line end", COMMAS.trimEnd().replaceAll("\n", "\r")],
  ["semicolons and decimal commas", SEMICOLONS],
  ["a sep= line", `sep=:\r\n${SEMICOLONS.replaceAll(";", ":")}`],
  ["tabs in UTF-16", utf16],
  ["big-endian UTF-16", Buffer.from(utf16).swap16()],
  ["blank rows and columns", ';;;\n;name;dose;\n;Zoë €;0,5;\n\n;"a ""b""\nc";;\n;;;\n;;;\n'],
  ["padding", 'name, dose\nZoë € , "0,5"\n"a ""b""\nc", \n'],
])("a table with %s", (_, saved) => {
  expect(parseTable(Buffer.from(saved), "t.csv")).toEqual({ table: TABLE, warnings: [] });
});

test.each([
  ["", /no rows/],
  ["a,b\n,\n", /no rows/],
  ["a,b\n1,2\n3\n", /^t.csv:3: this row has 1 value, but line 1 names 2 columns/],
  ["Doses,,\na,b\n1,2\n", /^t.csv:2: .*names must come first/],
  ['a,b\n"1,2\n', /quote that is never closed/],
  ["PK\x03\x04", /workbook/],
])("the table %j is refused", (text, message) => {
  expect(() => parseTable(Buffer.from(text), "t.csv")).toThrow(message);
});

test("any bytes survive JSON, and NUL-ended items keep their spaces and line ends", () => {
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 40 }), fc.string({ unit: "binary" }), (bytes, text) => {
      const raw = Buffer.concat([Buffer.from(text), bytes]);
      const sent = Buffer.from(JSON.stringify(textOfBytes(raw))).toString();
      expect(Buffer.from(forSystem(JSON.parse(sent)))).toEqual(raw);
    }),
  );
  expect(parseItems(Buffer.from(" \0a\r\n\0\0b"), "list", true)).toEqual([" ", "a\r\n", "b"]);
  expect(parseItems(Buffer.from("\uFEFFä\r\nb", "utf16le"), "list")).toEqual(["ä", "b"]);
});

test("only placeholders are replaced, and only once", () => {
  const values = { item: "in/a.wav", sequence: 3, parameters: { lr: "{n}", n: "$&", "dose (mg)": "5" } };
  const expanded = [
    "{lr}{n}",
    "{dose (mg)}",
    "{/.}-{#}",
    "{{lr}} {{}}",
    `\${lr}`,
    '{"a":{"b":{n}}}',
    "{print $1}",
    "{a,b}",
  ];
  expect(expanded.map((text) => expandPlaceholders(text, values))).toEqual([
    "{n}$&",
    "5",
    "a-3",
    "{lr} {}",
    `\${lr}`,
    '{"a":{"b":$&}}',
    "{print $1}",
    "{a,b}",
  ]);
});

test("a grid of a million points is stored as its axes", async () => {
  const values = Array.from({ length: 100 }, (_, n) => String(n));
  const { submission, contents } = toSubmission(
    { command: ["true"], items: values, each: { a: values, b: values } },
    sha256,
  );
  const read = async (hash: string) => JSON.parse(contents.find((content) => content.hash === hash)!.text);
  expect(submission.definition.taskCount).toBe(1_000_000);
  expect(JSON.stringify(contents).length).toBeLessThan(5_000);
  expect(await storedPoint(submission.definition.items!, 123_456, read)).toEqual({
    item: "12",
    parameters: { a: "34", b: "56" },
  });
});

const many = Array.from({ length: 4_000 }, String);

test.each<[JobSpec, RegExp]>([
  [{ table: TABLE, command: ["echo", "{Dose}"] }, /^\{Dose\} names no column.*\{name\}, \{dose\}.*\{\{Dose\}\}/],
  [{ each: { a: ["1"] }, output: "{b}.log" }, /^\{b\} names no/],
  [{ each: { a: ["1"] }, command: ["echo", "{/}"] }, /^\{\/\} names no/],
  [{ each: {} }, /grid is empty/],
  [{ table: TABLE, each: { dose: ["1"] } }, /dose is given twice/],
  [{ each: { "a-b": ["1"], a_b: ["1"] } }, /share BERTH_PARAM_a_b/],
  [{ table: { columns: ["a"], rows: [[]] } }, /row 1/],
  [{ each: { a: many, b: many } }, /16000000 tasks/],
  [{ each: { a: ["1"] }, array: "1-2" }, /not both/],
  [{ requeueOnTimeout: true, atMostOnce: true }, /at-most-once/],
  [{ timeLimitMs: 60_000, warning: { signal: "SIGUSR1", leadMs: 60_000 } }, /1m ahead needs a time limit longer/],
  [{ nodes: 2, maxFailures: 1 }, /fail together/],
])("contradiction %# is refused", (spec, message) => {
  expect(() => checkJobSpec({ command: ["true"], ...spec })).toThrow(message);
});

test("no cell of an export is a formula", () => {
  const cells = ["=1+1", " @x", "-2+3", "-0.5", "+1e3", "a;=b", 'say "x", y', "a\n=b", null];
  expect(cells.map(csvCell)).toEqual([
    "'=1+1",
    "' @x",
    "'-2+3",
    "-0.5",
    "+1e3",
    `"a;'=b"`,
    '"say ""x"", y"',
    `"a\n'=b"`,
    "",
  ]);
});

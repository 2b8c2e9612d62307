import { Writable } from "node:stream";
import { expect, test } from "vitest";
import { OutputPrinter } from "../../src/cli/follow/printer.ts";
import { parseItems } from "../../src/cli/input/items.ts";
import { specWarnings } from "../../src/cli/submit/specs.ts";
import { safe, toJson } from "../../src/cli/terminal/output.ts";
import type { JobFrame } from "../../src/client/index.ts";

test("items are whole lines, whatever their ends, without the byte-order mark and blank lines", () => {
  const text = "\uFEFFa b\r\n\r\n  \n $x 'y' \n\nä";
  expect(parseItems(Buffer.from(text), "list")).toEqual(["a b", " $x 'y' ", "ä"]);
  expect(parseItems(Buffer.from("a\rb c\r"), "list")).toEqual(["a", "b c"]);
});

test.each([
  ["a\nb\0c", /^list:2: this line has a NUL/],
  ["\n \n", /^list has no lines/],
])("the list %j is refused", (bytes, message) => {
  expect(() => parseItems(Buffer.from(bytes, "latin1"), "list")).toThrow(message);
});

test.each([
  [["sh", "-c", "gzip {}"], 1],
  [["nice", "/bin/bash", "-ec", "gzip {/.}"], 1],
  [["sh", "-c", 'gzip "$1"', "sh", "{}"], 0],
  [["gzip", "-c", "{}"], 0],
])("%j gives %i warnings in an array, and none alone", (command, count) => {
  expect(specWarnings({ command, array: "1-2" })).toHaveLength(count);
  expect(specWarnings({ command })).toEqual([]);
});

test("nothing that a terminal obeys survives in text or in JSON, whose value stays", () => {
  const text = "a\x1b[2J\x9b1m\x7f\r\n\u202eb é";
  expect(safe(text)).toBe("a\\u001b[2J\\u009b1m\\u007f\\r\\n\\u202eb é");
  expect(toJson(text)).toBe(`"${safe(text)}"`);
  expect(JSON.parse(toJson({ text }, 2))).toEqual({ text });
});

async function printed(taskCount: number, ...steps: [attempt: number, bytes: string | null][]) {
  const chunks: Buffer[] = [];
  const sink = new Writable({
    write(chunk, _, done) {
      chunks.push(chunk);
      done();
    },
  }) as NodeJS.WriteStream;
  const printer = new OutputPrinter(false, { stdout: sink, stderr: sink });
  await printer.take({ type: "job", job: { taskCount, kind: "batch" } } as JobFrame);
  for (const [attempt, bytes] of steps) {
    const data = Buffer.from(bytes ?? "", "latin1").toString("base64");
    const frame = bytes === null ? { type: "attempt", attempt: { id: attempt } } : { type: "output", attempt, data };
    await printer.take({ ...frame, index: attempt, stream: "stdout" } as JobFrame);
  }
  return Buffer.concat(chunks).toString("latin1");
}

test("one task's bytes pass untouched", async () => {
  expect(await printed(1, [1, "\xff\0a"], [1, "\nb"], [1, null])).toBe("\xff\0a\nb");
});

test("several tasks' output comes in whole, labelled lines", async () => {
  const text = await printed(2, [1, "on"], [2, "two\n\n\xff"], [1, "e\nlast"], [1, null], [2, null]);
  expect(text).toBe("[2] two\n[2] \n[1] one\n[1] last\n[2] \xff\n");
});

test("a line without end is not held for ever", async () => {
  const piece = "x".repeat(600_000);
  expect(await printed(2, [1, piece], [1, piece])).toHaveLength("[1] ".length + 1_200_000);
});

test.for([
  [
    "each drawing shows at once",
    [
      [1, "\r10%"],
      [1, "\r2"],
      [1, "0%"],
    ],
    "[1] \r[1] 10%\r[1] 20%",
  ],
  [
    "a drawing may end in the return",
    [
      [1, "10%\r"],
      [1, "20%\r"],
      [1, null],
    ],
    "[1] 10%\r[1] 20%\r\n",
  ],
  [
    "another task starts a new line",
    [
      [1, "a\rb"],
      [2, "x\n"],
      [1, "c\rd\n"],
    ],
    "[1] a\r[1] b\n[2] x\n[1] c\r[1] d\n",
  ],
  [
    "a line that is held does not end it",
    [
      [1, "a\r"],
      [2, "x"],
      [1, "b"],
    ],
    "[1] a\r[1] b",
  ],
  [
    "CR LF is one line end",
    [
      [1, "a\r\nb\r"],
      [1, "\nc\r\r\n"],
    ],
    "[1] a\r\n[1] b\r\n[1] c\r\r\n",
  ],
  [
    "also with another task between the two",
    [
      [1, "a\r"],
      [2, "x\n"],
      [1, "\n\n"],
    ],
    "[1] a\r\n[2] x\n[1] \n",
  ],
  [
    "the line after it is held again",
    [
      [1, "a\rb\nc"],
      [2, "x\n"],
      [1, "d\n"],
    ],
    "[1] a\r[1] b\n[2] x\n[1] cd\n",
  ],
  [
    "its line is ended once",
    [
      [1, "a\rb"],
      [2, "x\n"],
      [1, null],
    ],
    "[1] a\r[1] b\n[2] x\n",
  ],
])("a progress bar: %s", async ([, steps, expected]) => {
  expect(await printed(2, ...steps)).toBe(expected);
});

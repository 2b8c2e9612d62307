import { expect, test } from "vitest";
import { readable, Transcript } from "../../web/api/transcript.ts";
import { Flow } from "../../web/views/job/flow.ts";
import { shapesOf } from "../../web/views/timeline/layout.ts";

test("attempts that overlap in time are stacked by their share, and a gap is used again", () => {
  const at = (ms) => new Date(ms).toISOString();
  const span = (cpus, from, to) => ({ amounts: { cpus }, start: at(from), end: to ? at(to) : null, limit: null });
  const spans = [span(2, 0, 10), span(4, 1, null), span(2, 2, 20), span(1, 10, 30)];
  const shapes = shapesOf({ node: { capacity: { cpus: 8 } }, spans, holds: [], windows: [] });
  expect(shapes.map(({ top, height }) => [top * 8, height * 8])).toEqual([
    [0, 2],
    [2, 4],
    [6, 2],
    [0, 1],
  ]);
});

test("a workflow's tree becomes arrows between its leaves, and a long loop keeps its failures in sight", () => {
  const step = (number, parent, slot, rest = {}) => ({
    number,
    parent,
    slot,
    kind: "run",
    needs: [],
    state: "succeeded",
    ...rest,
  });
  const items = Array.from({ length: 20 }, (_, n) => step(10 + n, 2, n, n === 19 ? { state: "failed" } : {}));
  const { arrows, boxes } = new Flow([
    step(0, null, null, { kind: "graph" }),
    step(1, 0, 0),
    step(2, 0, 1, { kind: "loop", needs: [0] }),
    step(3, 0, 2, { superseded: true }),
    step(4, null, null),
    ...items,
  ]);
  const loop = [...[10, 11, 12, 13, 14, 29].map((n) => `step ${n}`), "rest 2"];
  expect(arrows).toEqual([...loop.map((id) => ["step 1", id]), ...loop.map((id) => [id, "step 4"])]);
  expect(boxes.find(({ rest }) => rest).rest).toHaveLength(14);
});

test("a transcript joins split characters, keeps only its end, and drops a terminal's codes", () => {
  const transcript = new Transcript(false, () => {});
  const add = (bytes) => transcript.add({ attempt: 1, index: 0, stream: "stdout", data: bytes.toString("base64") });
  for (const byte of Buffer.from("é😀")) add(Buffer.of(byte));
  expect(transcript.pieces.map(({ text }) => text)).toEqual(["é😀"]);
  add(Buffer.from(`${"x".repeat(1_000_000)}end`));
  expect(transcript.cut).toBe(true);
  expect(transcript.pieces.map(({ text }) => [text.length, text.slice(-4)])).toEqual([[300_000, "xend"]]);
  expect(readable("\u001b[31mred\u001b[0m\r\n10%\r100%\n")).toBe("red\n100%\n");
});

test("a transcript keeps a task's line whole when another task writes in the middle of it", () => {
  const transcript = new Transcript(true, () => {});
  const add = (index, text) => transcript.add({ attempt: index + 1, index, stream: "stdout", data: btoa(text) });
  add(0, "loss");
  add(1, "rate");
  add(0, " 0.5");
  add(1, " 0.1\n");
  add(0, "\ndone\n");
  expect(transcript.pieces.map(({ text }) => text)).toEqual([
    ...["task 0, attempt 1", "loss 0.5\n"],
    ...["task 1, attempt 2", "rate 0.1\n"],
    ...["task 0, attempt 1", "done\n"],
  ]);
});

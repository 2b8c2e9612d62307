import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { swf, traceOf } from "./traces.ts";

const ONE = swf(4, [[0, 10, 2, 20]]);

test("jobs are dropped, cut and sorted by the usual rules", () => {
  const trace = traceOf(
    swf(4, [
      [9, 50, 4, 20],
      [0, 10, 5, 20],
      [0, 10, -1, 20],
      [0, 0, 1, 20],
      [0, 10, 1, -1],
      [3, 1.5, 1, 20, 7],
    ]),
  );
  expect(trace).toEqual({
    cpus: 4,
    dropped: 4,
    jobs: [
      { number: 6, user: 7, cpus: 1, submitMs: 3000, runMs: 1500, limitMs: 20_000 },
      { number: 1, user: 1, cpus: 4, submitMs: 9000, runMs: 20_000, limitMs: 20_000 },
    ],
  });
});

test("processors requested come before processors used", () => {
  expect(traceOf(ONE.replace("2 -1 -1 -1", "2 -1 -1 3")).jobs).toMatchObject([{ cpus: 3 }]);
});

test("a trace with no limits at all runs without them", () => {
  expect(traceOf(swf(4, [[0, 10, 1, -1]])).jobs).toMatchObject([{ runMs: 10_000, limitMs: null }]);
});

test.each<[string, string | Uint8Array]>([
  ["gzip", gzipSync(ONE)],
  ["tabs, CRLF and a byte-order mark", `\ufeff${ONE.replaceAll(" ", "\t").replaceAll("\n", "\r\n\r\n")}`],
  ["MaxNodes for MaxProcs", ONE.replace("MaxProcs", "MaxNodes")],
  ["a Latin-1 name in the header", Buffer.from(`; Acknowledge: Åsa\n${ONE}`, "latin1")],
])("%s changes nothing", (_, content) => expect(traceOf(content)).toEqual(traceOf(ONE)));

test.each<[string | Uint8Array, string]>([
  [`${ONE}2 5 -1`, "t.swf:3: a job has 18 numbers"],
  [ONE.replace(" 10 ", " 1,5 "), 't.swf:2: field 4 (run time) is "1,5", which is not a number'],
  [ONE.replace(" 10 2 ", " 10 2.5 "), "t.swf:2: field 5 (processors used)"],
  [ONE.replace(" 20 ", " 1e15 "), "more than 100 years"],
  [ONE.replace("; MaxProcs: 4", ""), "--cpus N"],
  ["; MaxProcs: 4", "has no jobs"],
  [swf(1, [[0, 10, 2, 20]]), "none of its 1 jobs"],
  [gzipSync(ONE).subarray(0, 30), "t.swf cannot be unpacked"],
])("fault %# is named", (content, reason) => expect(() => traceOf(content)).toThrow(reason));

import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { hasDistinctOutputs } from "../../src/model/submission/sweep-outputs.ts";
import { bash, lines } from "../results/support.ts";
import { TestCluster } from "../support/cluster.ts";
import { expectClearError, range } from "../support/stories.ts";

const table = { columns: ["a", "b"], rows: ["px", "qx"].map((row) => [...row]) };
const thousand = range(1, 1_000).map(String);

it.each([
  [true, "{a}-{b}", { each: { a: ["1", "11"], b: ["1", "11"] } }],
  [false, "{a}{b}", { each: { a: ["1", "11"], b: ["1", "11"] } }],
  [true, "{a}", { each: { a: ["1", "2"], b: ["1"] } }],
  [false, "{a}", { each: { a: ["1", "2"], b: ["1", "2"] } }],
  [false, "{a}", { each: { a: ["1", "1"] } }],
  [true, "{a}", { table }],
  [false, "{b}", { table }],
  [true, "{}-{n}", { items: ["a/x", "b/x"], each: { n: ["1", "2"] } }],
  [false, "{/}", { items: ["a/x", "b/x"] }],
  [true, "{/}", { items: range(1, 100_001).map((n) => `in/${n}`) }],
  [false, "{a}-{b}", { each: { a: thousand, b: thousand } }],
])("says %s of whether %s is known to name a file for each task (%#)", (distinct, output, sweep) => {
  expect(hasDistinctOutputs({ ...sweep, output })).toBe(distinct);
});

describe("a sweep's files", () => {
  const c = new TestCluster();
  const read = (name: string) => readFileSync(Buffer.from(c.sandbox.path(name), "latin1"), "utf8");
  const succeeds = async (line: string) => expect(await bash(c, line).done).toMatchObject({ code: 0 });
  beforeAll(() => c.start({ agents: { n1: {} } }));
  afterAll(() => c.destroy());

  it("hold nothing of an earlier job where each task has its own", async () => {
    await succeeds("for job in a b; do berth run --each n=1,2 --output o{n}.txt -- echo $job{n} || exit; done");
    expect([read("o1.txt"), read("o2.txt")]).toEqual(["b1\n", "b2\n"]);
  });

  it("keep every task's lines where two items give one name", async () => {
    await succeeds("printf 'a/x\\nb/x\\n' | berth run --each-line - --max-parallel 1 --output {/}.log -- echo {}");
    expect(read("x.log")).toBe("a/x\nb/x\n");
  });

  it("come back under names that are not UTF-8", async () => {
    // The second is too large to be copied on its node, and is read in place.
    const script = 'if [ $BERTH_TASK_INDEX = 1 ]; then echo 1; else seq 1000000; fi > "$BERTH_ITEM"';
    await succeeds(
      `printf 'caf\\351\\ncaf\\350\\n' | berth run --each-line - --scratch --download {} -- sh -c '${script}'`,
    );
    expect([read("1/caf\xe9"), read("2/caf\xe8") === lines(1_000_000)]).toEqual(["1\n", true]);
    expectClearError(await bash(c, "berth run --download $'caf\\351' -- true").done, 2, /UTF-8/);
  });
});

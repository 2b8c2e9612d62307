import { expect } from "vitest";
import { endOf, expectOrder, expectRetried, mostAtOnce, type Run, startOf } from "./argo-runs.ts";

/** What each of Argo's examples must do. The expectations are model-labelled from the files; none was run under Argo. */

type Check = (run: Run) => void;

const stateAfter = (succeeded: boolean) => (succeeded ? "succeeded" : "failed");
const named = (names: string[], value: (name: string) => string) =>
  Object.fromEntries(names.map((name) => [name, value(name)]));
const turns = (step: string, items: unknown[], value = (item: string) => item) =>
  Object.fromEntries(items.map((item, n) => [`${step}(${n}:${item})`, value(`${item}`)]));

const ABCD = [..."ABCD"];
const DIAMOND = "A < B C < D";

/** It succeeds, and exactly these steps print exactly this. */
const prints =
  (printed: Run["printed"], order?: string): Check =>
  (run) => {
    expect([run.state, run.printed]).toEqual(["succeeded", printed]);
    if (order) expectOrder(run, order);
  };

const ends =
  (state: string, outcomes: Run["outcomes"]): Check =>
  (run) =>
    expect([run.state, run.outcomes]).toEqual([state, outcomes]);

const coin =
  (says: string, gives?: string): Check =>
  (run) => {
    const side = run.printed["flip-coin"]!;
    prints({ "flip-coin": side, [side]: says + side })(run);
    expect(run.outcomes).toEqual({ "flip-coin": "Succeeded", heads: "Skipped", tails: "Skipped", [side]: "Succeeded" });
    if (gives) expect(run.entry.values?.outputs).toEqual({ [gives]: side });
  };

const aggregates: Check = (run) => {
  const halved = (n: number) => `divide-by-2(${n - 1}:{"num":"${n}","evenness":"${n % 2 ? "odd" : "even"}"})`;
  prints({
    "print-nums": '["1","2","3","4"]',
    "print-evenness": '["odd","even","odd","even"]',
    ...{ [halved(2)]: "1", [halved(4)]: "2" },
    ...turns("print", [1, 2]),
  })(run);
  expect(run.outcomes).toMatchObject({ [halved(1)]: "Skipped", [halved(3)]: "Skipped" });
};

const timesOut =
  (outcomes: Run["outcomes"]): Check =>
  (run) => {
    ends("failed", outcomes)(run);
    for (const { message, startedAt, endedAt } of run.steps.filter((s) => s.task !== null && s.outcome === "Failed")) {
      expect(message).toBe("it ran out of time");
      expect(Date.parse(endedAt!) - Date.parse(startedAt!)).toBeGreaterThanOrEqual(10_000);
    }
  };

const retried =
  (step: string, most: number): Check =>
  (run) =>
    expect(run.state).toBe(stateAfter(expectRetried(run, step, most)));

export const OUTCOMES: Record<string, Check> = {
  "arguments-parameters": prints({ "print-message": "hello world" }),
  coinflip: coin("it was "),
  "conditional-parameters": coin("", "stepresult"),
  "container-set-template-outputs-result-workflow": (run) => {
    prints({ a: "hi" }, "a < b")(run);
    expect(run.steps.find(({ name }) => name === "b")?.values?.inputs).toEqual({ x: "hi" });
  },
  "cron-when": ends("succeeded", { "sleep-busybox": "Succeeded" }),
  "custom-metrics": (run) => {
    const { outputs } = run.steps.find(({ name }) => name === "random-int")!.values!;
    expect(outputs).toEqual({ "rand-int-value": run.printed["random-int"] });
    expect(run.printed["random-int"]).toMatch(/^([1-9]|10)$/);
    retried("flakey", 1)(run);
  },
  "dag-conditional-parameters": coin("", "stepresult"),
  "dag-custom-metrics": ({ state, printed }) => {
    const lines = ["ONE-A", "ONE-B", "TWO-A", "TWO-B"].map((name) => `console output-->TEST-${name}`);
    expect([state, Object.values(printed).sort()]).toEqual(["succeeded", lines]);
  },
  "dag-diamond": prints(named(ABCD, String), DIAMOND),
  "dag-enhanced-depends": ends("succeeded", {
    ...named(["A", "B", "should-execute-1", "should-execute-2", "should-execute-3"], () => "Succeeded"),
    C: "Failed",
    "should-not-execute": "Omitted",
  }),
  "dag-nested": (run) => {
    const all = ABCD.flatMap((outer) => ABCD.map((inner) => `${outer}.${inner}`));
    prints(
      named(all, (name) => name.replace(".", "")),
      DIAMOND,
    )(run);
    for (const outer of ABCD) expectOrder(run, DIAMOND, `${outer}.`);
  },
  "dag-task-level-timeout": timesOut({ A: "Succeeded", B: "Failed", C: "Succeeded" }),
  "exit-handler-dag-level": (run) => {
    const handlers = ABCD.map((name) => `${name}.onExit`);
    prints({ ...named(ABCD, String), ...named(handlers, () => "task cleanup") }, DIAMOND)(run);
  },
  "exit-handler-with-param": prints({ "step-1.onExit": "hello world" }),
  "expression-destructure-json-complex": prints({ main: '[43][43][{"age":43,"name":"Baris"}]["Baris","Mo","Jai"]' }),
  "expression-reusing-verbose-snippets": ({ state, printed }) =>
    expect([state, printed.main?.match(/\d+(\.\d+)?/g)]).toEqual(["succeeded", ["35.8", "15", "57"]]),
  "gc-ttl": prints({ "hello-world": "hello world" }),
  "hello-world": prints({ "hello-world": "hello world" }),
  "loops-dag": prints({ A: "A", ...turns("B", ["foo", "bar", "baz"]), C: "C" }, "A < B < C"),
  "loops-sequence": prints({
    ...turns("sequence-count", [0, 1, 2, 3, 4]),
    ...turns("sequence-start-end", [100, 101, 102, 103, 104, 105]),
    ...turns("sequence-param", [200, 201, 202]),
    ...turns("sequence-negative", [5, 4, 3, 2, 1, 0]),
    ...turns(
      "sequence-format",
      [..."01234"].map((n) => `testuser0${n}`),
    ),
  }),
  "output-parameter": prints({ "consume-parameter": "hello world" }),
  "parallelism-nested-dag": (run) => {
    const all = [..."12345"].flatMap((b) => [..."123"].map((c) => `b${b}.c${c}`));
    prints(
      named(all, (name) => name.slice(1).replace(".", " ")),
      "b1 < b2 b3 b4 < b5",
    )(run);
    for (const b of "12345") expectOrder(run, "c1 < c2 c3", `b${b}.`);
    expect(mostAtOnce(run, ["b2", "b3", "b4"])).toBe(2);
  },
  "parallelism-nested": (run) => {
    const lanes = Object.entries(turns("parallel-worker", [1, 2, 3, 4]));
    const inLanes = lanes.map(([lane, id]) => turns(`${lane}.seq-step`, [..."abcd"], (letter) => `${id} ${letter}`));
    prints(Object.assign({}, ...inLanes))(run);
    for (const steps of inLanes) expect(mostAtOnce(run, Object.keys(steps))).toBe(1);
    expect(
      mostAtOnce(
        run,
        lanes.map(([lane]) => lane),
      ),
    ).toBe(4);
  },
  "parameter-aggregation-dag": aggregates,
  "parameter-aggregation": aggregates,
  "pod-gc-strategy": ends("failed", { fail: "Failed", succeed: "Succeeded" }),
  "pod-metadata": prints({ hello1: "hello1" }),
  "recursive-for-loop": prints(
    Object.fromEntries(
      [...Array(10).keys()].map((n) => [`recurse${".continue".repeat(n)}.iterate-counter`, `${n + 1}`]),
    ),
  ),
  "retry-backoff": (run) => {
    const tries = run.tries["retry-backoff"]!;
    // On a slow machine, `maxDuration` may end the retries before their limit.
    const isLate = endOf(tries.at(-1)!) - Date.parse(run.entry.startedAt!) > 50_000;
    retried("retry-backoff", isLate ? Math.min(11, tries.length) : 11)(run);
    for (const [n, next] of tries.slice(1).entries())
      expect(startOf(next) - endOf(tries[n]!)).toBeGreaterThanOrEqual(Math.min(2 ** n, 5) * 1000);
  },
  "retry-container-to-completion": retried("retry-to-completion", Number.POSITIVE_INFINITY),
  "retry-on-error": retried("error-container", 3),
  "retry-with-steps": (run) => {
    const first = expectRetried(run, "hello1", 11);
    const rest = ["hello2a", "hello2b"].map((step) => first && expectRetried(run, step, 11));
    expect(run.state).toBe(stateAfter(rest.every(Boolean)));
    expect(Object.keys(run.tries)).toHaveLength(first ? 3 : 1);
    for (const [step, tries] of Object.entries(run.tries))
      expect(run.printed[step]).toBe(tries.map((_, n) => `retries: ${n}`).join("\n"));
  },
  "scripts-python": (run) => {
    expect(run.printed.generate).toMatch(/^([1-9]\d?|100)$/);
    prints({ generate: run.printed.generate!, print: `result was: ${run.printed.generate}` })(run);
  },
  "step-level-timeout": timesOut({ sleep1: "Failed", sleep2: "Failed" }),
  "suspend-template-outputs": prints({ release: "approved by the test" }),
  "synchronization-mutex-tmpl-level": (run) => {
    const holders = ["", "1"].map((n) => Object.keys(turns(`synchronization-acquire-lock${n}`, [1, 2, 3, 4, 5])));
    prints(named(holders.flat(), () => "acquired lock"))(run);
    expect([...holders, holders.flat()].map((steps) => mostAtOnce(run, steps))).toEqual([1, 1, 2]);
  },
  // The default holds for `main` too, so each of its three tries gives the step three.
  "template-defaults": (run) => {
    const rounds = run.steps.filter(({ name }) => name === "retry-backoff");
    expect(rounds).toHaveLength(run.entry.retries + 1);
    for (const round of rounds.slice(0, -1)) expect(round).toMatchObject({ outcome: "Failed", retries: 2 });
    if (rounds.at(-1)?.outcome === "Succeeded") prints({ "hello-world": "hello world" })(run);
    else expect([run.state, run.tries["retry-backoff"]?.length, run.printed]).toEqual(["failed", 9, {}]);
  },
  "title-and-description-with-markdown": prints({ "hello-world": "hello world" }),
};

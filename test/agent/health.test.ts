import { describe, expect, it } from "vitest";
import { Health } from "../../src/agent/control/health.ts";
import type { AgentHost } from "../../src/agent/control/host.ts";
import type { AttemptId } from "../../src/model/base/ids.ts";
import type { Probe } from "../../src/model/service/spec.ts";

/** Plays each check's answers in turn, `+` for a success, and tells of the verdicts and pauses. A bare port is "port". */
function play(probes: Probe[], answers: Record<string, string>, wasReady = false) {
  const due: (() => void)[] = [];
  const story = { verdicts: [] as string[], pausesMs: [] as number[] };
  const later = (action: () => void) => {
    due.push(action);
    return () => {};
  };
  const host = {
    clock: { after: (delayMs: number, action: () => void) => story.pausesMs.push(delayMs) && later(action) },
    probe: (_place: unknown, probe: Probe | null, _timeoutMs: number, done: (failure: string | null) => void) =>
      later(() => {
        const name = probe?.url ?? "port";
        const [answer, ...rest] = answers[name] ?? "";
        answers[name] = rest.join("");
        if (answer) done(answer === "+" ? null : `${name} failed`);
      }),
  } as unknown as AgentHost;
  new Health(1 as AttemptId, { port: 80, probes, wasReady }, host, ({ ready, message }) => {
    story.verdicts.push(ready ? "ready" : message!);
  });
  for (const action of due) action();
  return story;
}

describe("a replica's verdict", () => {
  it.each<[string, Probe[], Record<string, string>, string[]]>([
    ["follows the port when there are no probes", [], { port: "--+" }, ["port failed", "ready"]],
    ["waits for successes in a row", [{ url: "/", readyAfter: 2 }], { "/": "+-+-+" }, ["/ failed"]],
    ["waits for every probe", [{ url: "/a" }, { url: "/b" }], { "/a": "+++", "/b": "--" }, ["/b failed"]],
    ["overlooks two failures", [{ url: "/" }], { "/": "+--+--+" }, ["ready"]],
    ["turns on the third, and turns back", [{ url: "/" }], { "/": "+---+" }, ["ready", "/ failed", "ready"]],
    ["drops an until_ready probe", [{ url: "/", untilReady: true }], { "/": "+---", port: "++++" }, ["ready"]],
    [
      "but still watches the port",
      [{ url: "/", untilReady: true }],
      { "/": "+", port: "+---" },
      ["ready", "port failed"],
    ],
  ])("%s", (_, probes, answers, verdicts) => {
    expect(play(probes, answers).verdicts).toEqual(verdicts);
  });

  it("is not withdrawn by a new agent", () => {
    expect(play([{ url: "/", readyAfter: 3 }], { "/": "-++" }, true).verdicts).toEqual([]);
    expect(play([{ url: "/", untilReady: true }], { "/": "---", port: "+" }, true).verdicts).toEqual(["ready"]);
  });

  it("is sought sooner while it is in doubt", () => {
    expect(play([], { port: "--+-+" }).pausesMs).toEqual([50, 100, 15_000, 1000, 15_000]);
    expect(play([{ url: "/", intervalMs: 200, readyAfter: 2 }], { "/": "-++-" }).pausesMs).toEqual([50, 200, 200, 200]);
  });
});

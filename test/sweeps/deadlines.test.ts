import { expect, test } from "vitest";
import { AwakeClock } from "../../src/agent/launcher/control/awake-clock.ts";
import type { ProcessEnd } from "../../src/agent/launcher/control/host.ts";
import { Run } from "../../src/agent/launcher/control/run.ts";
import type { Clock } from "../../src/model/base/host.ts";
import type { StartOrder } from "../../src/model/wire/protocol.ts";

/** An attempt on a clock of its own, in seconds: a limit of 100, a warning 10 ahead and a grace of 5. */
function attempt(order: Partial<StartOrder> = {}, listensFrom = 0) {
  let nowMs = 0;
  const timers = new Set<{ atMs: number; action: () => void }>();
  const clock: Clock = {
    wallMs: () => nowMs,
    monotonicMs: () => nowMs,
    after(delayMs, action) {
      const timer = { atMs: nowMs + delayMs, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
  };
  const signals: string[] = [];
  const hear = (name: string) => signals.push(`${name.slice(3)} ${Math.round(nowMs / 1000)}`) > 0;
  const running = { signal: hear, warn: (name: string) => nowMs >= listensFrom * 1000 && hear(name) };
  const terms = {
    timeLimitMs: 100_000,
    stopGraceMs: 5_000,
    stopBy: null,
    warning: { signal: "SIGUSR1", leadMs: 10_000 },
  };
  const run = new Run({ ...terms, ...order } as StartOrder, running, new AwakeClock(clock), () => 0);
  return {
    run,
    signals,
    at(seconds: number) {
      for (;;) {
        const [next] = [...timers].sort((a, b) => a.atMs - b.atMs);
        if (!next || next.atMs > seconds * 1000) break;
        timers.delete(next);
        nowMs = Math.max(nowMs, next.atMs);
        next.action();
      }
      nowMs = seconds * 1000;
      return run;
    },
    pause(seconds: number) {
      nowMs += seconds * 1000;
    },
    exit: (exitCode: number) => run.endingOf({ ending: "exited", exitCode } as ProcessEnd),
  };
}

type Story = (task: ReturnType<typeof attempt>) => unknown;
const reservation = { termAtMs: 50_000, killAtMs: 53_000 };

test.each<[string, Story, string]>([
  ["a limit", () => {}, "USR1 90, TERM 100, KILL 105"],
  ["a reservation", (t) => t.at(1).setStopBy(reservation), "USR1 40, TERM 50, KILL 53"],
  ["a reservation at short notice", (t) => t.at(45).setStopBy(reservation), "USR1 45, TERM 50, KILL 53"],
  ["a stop, repeated", (t) => [20, 25].map((at) => t.at(at).stopAfterWarning(2_000)), "USR1 20, TERM 30, KILL 32"],
  ["a stop after the limit's warning", (t) => t.at(95).stopAfterWarning(5_000), "USR1 90, TERM 100, KILL 105"],
  [
    "a stop, then a cancel",
    (t) => [t.at(20).stopAfterWarning(5_000), t.at(22).stop("stopped", 5_000)],
    "USR1 20, TERM 22, KILL 27",
  ],
  [
    "a stop, then a reservation",
    (t) => [t.at(45).stopAfterWarning(5_000), t.at(46).setStopBy(reservation)],
    "USR1 45, TERM 50, KILL 53",
  ],
  ["a longer limit", (t) => t.at(95).setLimit(200_000), "USR1 90, USR1 190, TERM 200, KILL 205"],
  ["the same limit again", (t) => t.at(95).setLimit(100_000), "USR1 90, TERM 100, KILL 105"],
  ["a shorter limit", (t) => t.at(5).setLimit(30_000), "USR1 20, TERM 30, KILL 35"],
  ["a pause", (t) => [t.at(50), t.pause(200)], "USR1 290, TERM 300, KILL 305"],
  ["a pause into a reservation", (t) => [t.at(1).setStopBy(reservation), t.pause(44)], "USR1 45, TERM 50, KILL 53"],
])("%s", (_, story, expected) => {
  const task = attempt();
  story(task);
  task.at(400);
  expect(task.signals.join(", ")).toBe(expected);
});

test("a warning waits for a handler, but a stop does not", () => {
  const [limited, stopped] = [attempt({}, 94), attempt({}, 94)];
  limited.at(101);
  stopped.at(20).stopAfterWarning(5_000);
  expect([limited.signals, stopped.signals]).toEqual([["USR1 94", "TERM 100"], ["TERM 20"]]);
});

test.each<[string, Story, number, string]>([
  ["before any warning", (t) => t.at(80), 1, "exited"],
  ["warned of the limit", (t) => t.at(91), 0, "exited"],
  ["warned of the limit", (t) => t.at(91), 75, "timeout"],
  ["at the limit", (t) => t.at(101), 0, "timeout"],
  ["warned of a stop", (t) => t.at(20).stopAfterWarning(5_000), 0, "stopped"],
  ["warned of a reservation", (t) => t.at(45).setStopBy(reservation), 0, "cleared"],
  ["just after that was lifted", (t) => [t.at(45).setStopBy(reservation), t.at(46).setStopBy(null)], 0, "cleared"],
  ["long after", (t) => [t.at(45).setStopBy(reservation), t.at(46).setStopBy(null), t.at(70)], 0, "exited"],
])("%s, an exit is judged rightly (case %#)", (_, story, exitCode, ending) => {
  const task = attempt();
  story(task);
  expect(task.exit(exitCode)).toBe(ending);
});

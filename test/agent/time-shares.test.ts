import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { StartQueue } from "../../src/agent/launcher/control/start-queue.ts";
import { TimeShares } from "../../src/agent/launcher/control/time-shares.ts";
import { OutputTurns } from "../../src/agent/launcher/output/turns.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A launcher's time, in which work moves the clock on. */
function launcher() {
  let workedMs = 0;
  const clock = {
    monotonicMs: () => Date.now() + workedMs,
    after(ms: number, then: () => void) {
      const timer = setTimeout(then, ms);
      return () => clearTimeout(timer);
    },
  };
  const time = new TimeShares(clock);
  /** Lets two seconds pass, in which `lightUser` keeps asking for something. */
  const pass = (lightUser?: string) => {
    for (const untilMs = clock.monotonicMs() + 2_000; clock.monotonicMs() < untilMs; vi.advanceTimersByTime(1))
      if (lightUser) time.noteRequest(lightUser);
  };
  return { clock, time, pass, work: (ms: number) => (workedMs += ms) };
}

test("a heavy user rests only while a light one is active", () => {
  const { time } = launcher();
  const restAfterWork = (user: string) => {
    time.noteRequest(user);
    time.charge(user, 50);
    return time.restMs(user);
  };
  expect([restAfterWork("ann"), restAfterWork("bob"), restAfterWork("ann")]).toEqual([0, 0, 0]);
  time.noteRequest("light");
  expect([restAfterWork("ann"), time.restMs("light")]).toEqual([250, 0]);
  vi.advanceTimersByTime(2_001);
  expect(restAfterWork("ann")).toBe(0);
});

test("output that never pauses is slowed down beside a light user, and every source goes on", () => {
  const printedMib = (lightUser?: string) => {
    const { time, pass } = launcher();
    const turns = new OutputTurns(time);
    const sources = Array.from({ length: 10 }, () => ({
      mib: 0,
      isPaused: false,
      pauseForTurn(paused: boolean) {
        this.isPaused = paused;
      },
    }));
    setInterval(() => {
      for (const source of sources.filter(({ isPaused }) => !isPaused)) {
        source.mib += 1 / 16;
        turns.noteOutput("heavy", source, 64 * 1024);
      }
    }, 1);
    pass(lightUser);
    vi.clearAllTimers();
    expect(Math.min(...sources.map(({ mib }) => mib))).toBeGreaterThan(4);
    return sources.reduce((sum, { mib }) => sum + mib, 0);
  };
  expect(printedMib()).toBeGreaterThan(400);
  expect(printedMib("light")).toBeLessThan(100);
});

function startsIn({ clock, time, pass, work }: ReturnType<typeof launcher>, lightUser?: string): number {
  let starts = 0;
  const payload = { commands: [["true"]], env: {}, output: null, cwd: null };
  const add = () => queue.add({ order: { attempt: starts, user: "heavy", part: 0 }, payload });
  const start = (_: unknown, release: () => void) => {
    work(1);
    release();
    starts++;
    clock.after(0, add);
  };
  const unstartable = (_: unknown, message: string) => expect.fail(message);
  const queue = new StartQueue({ clock, time, taskDescriptors: 1_000 }, { start, unstartable });
  add();
  pass(lightUser);
  vi.clearAllTimers();
  return starts;
}

test("a flood of starts takes a fifth of the time beside a light user", () => {
  expect(startsIn(launcher())).toBeGreaterThan(800);
  expect(startsIn(launcher(), "light")).toBeLessThan(450);
});

test("a user whose output takes all their time still gets starts", () => {
  const node = launcher();
  setInterval(() => node.time.charge("heavy", 10), 1);
  expect(startsIn(node, "light")).toBeGreaterThan(3);
});

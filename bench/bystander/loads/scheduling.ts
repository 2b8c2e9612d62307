import { type HeavyUser, times } from "../heavy-user.ts";
import { type Load, NOWHERE } from "../load.ts";

const DAY_MS = 86_400_000;

async function cycleArray(user: HeavyUser): Promise<void> {
  const { berth } = user;
  const reply = await user.attempt(
    "submissions",
    berth.submit({ command: ["true"], array: "1-10000000", on: NOWHERE }),
  );
  while (reply && !user.signal.aborted) {
    await user.attempt("cancels of every second task", berth.cancel(reply.job.id, { tasks: "1-10000000:2" }));
    await user.attempt("cancels", berth.cancel(reply.job.id));
    await user.attempt("retries", berth.retry(reply.job.id));
  }
}

async function addSchedules(user: HeavyUser): Promise<void> {
  const schedule = { cron: ["@every 1s"], overlap: "replace" as const };
  await times(20, async (caller) => {
    for (let turn = 0; turn < 100 && !user.signal.aborted; turn++) {
      const spec = { name: `s${caller}-${turn}`, command: ["true"], on: NOWHERE, schedule };
      await user.attempt("schedules", user.berth.submit(spec));
    }
  });
  await user.timeUp;
}

/** They begin tomorrow, so that none takes a CPU from the bystander. */
function reserveDaily(user: HeavyUser, number: number): Promise<unknown> {
  const start = new Date((Math.ceil(Date.now() / DAY_MS) + 1) * DAY_MS + (number % 1440) * 60_000);
  const until = new Date(start.getTime() + 900 * DAY_MS).toISOString();
  const repeat = { cron: `${start.getUTCMinutes()} ${start.getUTCHours()} * * *`, timeZone: "UTC", until };
  return user.berth.reserve({ name: `r${number}`, cpus: 1, start: start.toISOString(), durationMs: 60_000, repeat });
}

/** Much work for the core, from requests that are small. */
export const SCHEDULING_LOADS: Record<string, Load> = {
  array: { run: cycleArray },
  "short-tasks": { run: (user) => user.runJob({ command: ["true"], array: "1-1000000" }) },
  schedules: { run: addSchedules },
  reservations: { run: (user) => user.flood("reservations", 8, (number) => reserveDaily(user, number)) },
};

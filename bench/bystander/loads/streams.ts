import { until } from "../../../test/support/until.ts";
import { type HeavyUser, times } from "../heavy-user.ts";
import type { Load } from "../load.ts";

const FOLLOW = "GET /v1/jobs/subject/follow?output=true";

/** Starts the job that a load follows or enters, and waits until all its tasks run. */
function running(tasks: number, script: string): Load["prepare"] {
  return async ({ berth }) => {
    await berth.submit({ name: "subject", command: ["sh", "-c", script], array: `1-${tasks}` });
    await until(async () => (await berth.job("subject", { tasks: 0 })).counts.running === tasks);
  };
}

/** Reads all that comes until the time is up. */
async function follow(user: HeavyUser, followers: number): Promise<void> {
  let bytes = 0;
  await times(followers, async () => {
    const reply = await user.attempt("followers", user.open(FOLLOW));
    reply?.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
    });
  });
  await user.timeUp;
  user.count("KiB read", Math.round(bytes / 1024));
}

async function followUnread(user: HeavyUser): Promise<void> {
  await times(200, () => user.attempt("followers", user.open(FOLLOW)));
  await user.timeUp;
}

/** Each prints more than the connections on its way can hold, and nobody reads it. */
async function openSessions(user: HeavyUser): Promise<void> {
  await times(200, () => user.attempt("sessions", user.berth.exec("subject", { command: ["cat", "/dev/zero"] })));
  await user.timeUp;
}

/** Output, and connections that stay open all the way to the node. */
export const STREAM_LOADS: Record<string, Load> = {
  followers: { prepare: running(32, "while echo tick; do sleep 1; done"), run: (user) => follow(user, 100) },
  "unread-followers": { prepare: running(4, "yes | head -c 20000000; exec sleep 600"), run: followUnread },
  output: {
    async run(user: HeavyUser): Promise<void> {
      await user.attempt("submissions", user.berth.submit({ name: "subject", command: ["yes", "x".repeat(79)] }));
      await follow(user, 1);
    },
  },
  sessions: { prepare: running(1, "exec sleep 600"), run: openSessions },
};

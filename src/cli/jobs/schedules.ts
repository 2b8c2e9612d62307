import type { JobView } from "../../model/wire/views.ts";
import { localTime } from "../../wording/values.ts";
import type { Submitted } from "./services.ts";

type ScheduleView = NonNullable<JobView["schedule"]>;

/** `3 made, 2 succeeded`. */
export function describeRuns({ runs, succeeded, failed }: ScheduleView): string {
  return [`${runs} made`, succeeded && `${succeeded} succeeded`, failed && `${failed} failed`]
    .filter(Boolean)
    .join(", ");
}

/** What applying a schedule did, and when it is due. */
export function describeScheduled({ id, name, change, state }: Submitted, { nextAt }: ScheduleView): string {
  const outcome = change === "created" ? "is created" : change === "none" ? "is unchanged" : "is updated";
  const next = nextAt ? `its next run is at ${localTime(nextAt)}` : "it has no more runs";
  return `schedule ${name} (job ${id}) ${outcome}: ${state === "suspended" ? `it waits for \`berth resume ${id}\`` : next}`;
}

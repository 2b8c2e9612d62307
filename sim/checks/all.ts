import type { Check, World } from "../world/world.ts";
import { applications } from "./applications.ts";
import { coverage } from "./coverage.ts";
import { credentials } from "./credentials.ts";
import { fleets } from "./fleets.ts";
import { lastRequests } from "./last-requests.ts";
import { limits } from "./limits.ts";
import { noOverbooking } from "./p1-overbooking.ts";
import { nothingLost } from "./p2-acknowledged.ts";
import { noSurpriseReruns } from "./p4-reruns.ts";
import { oneFairOrder } from "./p5-order.ts";
import { reservationsHonoured } from "./p6-reservations.ts";
import { gangsWhole } from "./p7-gangs.ts";
import { withinQuotas } from "./p8-quotas.ts";
import { oneLeader } from "./p9-leader.ts";
import { resultsWhole } from "./p10-results.ts";
import { accessChanges } from "./p12-access.ts";
import { usersApart } from "./p12-users.ts";
import { pods } from "./pods.ts";
import { preemption } from "./preemption.ts";
import { reloads } from "./reload.ts";
import { schedules } from "./schedules.ts";
import { secrets } from "./secrets.ts";
import { services } from "./services.ts";
import { stepTimers } from "./step-timers.ts";
import { time } from "./time.ts";
import { uploadCounts } from "./upload-counts.ts";
import { verification } from "./verification.ts";
import { workflows } from "./workflows.ts";

/** The checks that look on at every step, the most basic first. P3 is about the end of a run: see p3-progress.ts. */
export function allChecks(world: World): Check[] {
  return [
    oneLeader,
    time,
    nothingLost,
    noSurpriseReruns,
    noOverbooking,
    resultsWhole,
    uploadCounts,
    usersApart,
    accessChanges,
    gangsWhole,
    withinQuotas,
    reservationsHonoured,
    oneFairOrder,
    applications,
    preemption,
    limits,
    pods,
    services,
    lastRequests,
    fleets,
    secrets,
    credentials,
    workflows,
    stepTimers,
    schedules,
    verification,
    reloads,
    coverage,
  ].map((check) => check(world));
}

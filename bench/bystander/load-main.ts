import { setPriority } from "node:os";
import { HeavyUser } from "./heavy-user.ts";
import type { FromLoad, Load, ToLoad } from "./load.ts";
import { LOADS } from "./loads/all.ts";

/** The entry of a load's process. */

/** A real user's client has a machine of its own, so this one gives way to the daemons and the bystander. */
const NICENESS = 10;
const TELL_EVERY_MS = 500;

let user: HeavyUser;
let load: Load;

function tell(message: FromLoad): void {
  process.send?.(message);
}

async function obey(order: ToLoad): Promise<void> {
  if (order.type === "prepare") {
    user = new HeavyUser(order.plan);
    load = LOADS[order.plan.name] as Load;
    return await load.prepare?.(user);
  }
  setPriority(NICENESS);
  // A load that is given up on has then told how far it got.
  setInterval(() => tell({ type: "tally", tally: user.tally }), TELL_EVERY_MS);
  user.stopAfter(order.forMs);
  await load.run(user);
  tell({ type: "tally", tally: user.tally });
}

process.on("message", (order: ToLoad) =>
  obey(order).then(
    () => tell({ type: "done" }),
    (error: Error) => tell({ type: "failed", message: error.message }),
  ),
);
process.on("disconnect", () => process.exit());
tell({ type: "done" });

import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";

/** What all of one user's followers together may keep in memory, counted in attempts. */
export class FollowLimits {
  /** Running attempts that are watched. Past this, each follower still watches one. */
  readonly watched = new FairLimiter({ perUser: 1_024 });
  /** Ended attempts that have been read, with their short output, and are not yet sent. */
  readonly unsent = new FairLimiter({ perUser: 1_000 });
}

import type { ClusterTokenKind, SignOuts } from "../base/credentials.ts";
import type { Hash, JobId } from "../base/ids.ts";
import type { IndexRange } from "../base/ranges.ts";
import type { FleetSpec } from "../fleet/spec.ts";
import type { Submission } from "../job/submission.ts";
import type { OpenTo } from "../node/access.ts";
import type { QueuesConfig } from "../queue/spec.ts";
import type { JobRecord, JobTerms } from "../records/job.ts";
import type { JobParts } from "../records/stored-state.ts";
import type { ReservationTarget } from "../reservation/record.ts";
import type { Allowance, Repeat } from "../reservation/spec.ts";
import type { FleetView, JobView, NodeView, QueueView, ReservationView, UserView } from "./views.ts";

/** The changing requests as the core takes them: checked for form, with their bulk stored elsewhere by hash. */

/** When a reservation's windows open: a list in order, or one window as soon as it can be. */
export type Openings = number[] | "now" | "earliest";

export interface ReservationTerms {
  openings: Openings;
  durationMs: number;
  repeat: Repeat | null;
  target: ReservationTarget;
  users: string[];
  groups: string[];
  maintenance: boolean;
  removeOnIdle: boolean;
}

interface UserSettings {
  admin: boolean;
  groups: string[];
  unixUser: string | null;
  allowance: Allowance | null;
  tokenHash: Hash;
}

/** For each type of request, what it carries and what it is answered with. */
interface Exchanges {
  /** A service or a schedule replaces the live one of its name: `change` says what that took. */
  submit: [
    { job: Submission },
    { job: JobView; warnings: string[]; change: "created" | "rollout" | "settings" | "none" },
  ];
  scale: [{ job: JobId; replicas: number }, JobView];
  /** Replaces the one token that is good for that service alone. */
  setServiceToken: [{ job: JobId; tokenHash: Hash }, JobView];
  setSecret: [{ name: string; sealed: string }, { name: string }];
  removeSecret: [{ name: string }, { name: string }];
  applyFleet: [{ name: string; spec: FleetSpec }, FleetView];
  removeFleet: [{ name: string }, FleetView];
  /** All or nothing: one unknown id refuses the lot. Jobs that have ended already are left as they are. */
  cancel: [{ jobs: JobId[]; tasks: IndexRange[] | null }, { jobs: JobView[] }];
  /** Refuses what `cancel` would, and changes nothing. For each job it divides `tasks` into spans that are quick to cancel. */
  planCancel: [Exchanges["cancel"][0], { job: JobView; spans: [first: number, last: number][] }[]];
  retry: [{ job: JobId; tasks: IndexRange[] | null }, { job: JobView; reopened: number }];
  /** Stops what is running of them, to run again. */
  requeue: [{ job: JobId; tasks: IndexRange[] | null }, JobView];
  /** Asks again for the results that were left on nodes, or gives up all that is there. Answers how many attempts had any. */
  collect: [{ job: JobId; task: number | null; discard: boolean }, { attempts: number }];
  change: [{ job: JobId; terms: Partial<JobTerms> }, JobView];
  suspend: [{ job: JobId }, JobView];
  /** Of a workflow that is not itself suspended, it ends the pauses that wait for a person, giving them `values`. */
  resume: [{ job: JobId; step?: string; values?: Record<string, string> }, JobView];
  /** A `shared` one is everyone's. Null text removes it. */
  setTemplate: [{ name: string; shared: boolean; text: string | null }, { name: string }];
  drainNode: [{ node: string; force: boolean }, NodeView];
  undrainNode: [{ node: string }, NodeView];
  /** Opening to a list adds to those who have access, and closing takes it from all. A fleet stands for its nodes, later ones too. */
  openNodes: [{ nodes: string[]; fleets: string[]; to: OpenTo }, NodeView[]];
  closeNodes: [{ nodes: string[]; fleets: string[] }, NodeView[]];
  /** With `force`, its tasks are lost. */
  removeNode: [{ node: string; force?: boolean }, { name: string }];
  addUser: [{ name: string; settings: UserSettings }, UserView];
  /** People may change their own token; all else is for administrators. */
  changeUser: [{ name: string; settings: Partial<UserSettings & { disabled: boolean }> }, UserView];
  removeUser: [{ name: string }, { name: string }];
  rotateToken: [{ kind: ClusterTokenKind; seed: string }, { kind: ClusterTokenKind }];
  signOut: [{ session: SignOuts["sessions"][number] }, { name: string }];
  applyQueues: [{ config: QueuesConfig }, { queues: QueueView[] }];
  /** With `replace`, a live reservation of that name takes these terms. */
  reserve: [{ name: string; terms: ReservationTerms; preempt: boolean; replace: boolean }, ReservationView];
  changeReservation: [{ name: string; terms: Partial<ReservationTerms>; preempt: boolean }, ReservationView];
  cancelReservation: [{ name: string }, ReservationView];
  bind: [{ name: string; jobs: JobId[] }, ReservationView];
  unbind: [{ name: string; jobs: JobId[] }, ReservationView];
}

export type RequestType = keyof Exchanges;
export type Request<Type extends RequestType = RequestType> = { [T in Type]: { type: T } & Exchanges[T][0] }[Type];
export type Reply<Type extends RequestType = RequestType> = Exchanges[Type][1];

/** What a batch of requests needs to know about work that has left memory. */
export interface PastQuery {
  jobs: JobId[];
  /** Jobs whose parts are needed. */
  pagesOf: JobId[];
  apps: { user: string; id: string }[];
}

/** The store's answer, leaving out what it does not have. */
export interface Past extends JobParts {
  jobs: JobRecord[];
  /** The latest generation of each. */
  apps: { user: string; id: string; generation: number }[];
}

import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Past, PastQuery, Reply, Request, RequestType } from "../../model/wire/requests.ts";
import { queueViews } from "../explain/views.ts";
import { applyFleet, removeFleet } from "../fleets/changes.ts";
import { changeService } from "../kinds/service/changes.ts";
import { appKey } from "../lifecycle/apps.ts";
import { rebind } from "../lifecycle/binding.ts";
import { applyQueues } from "../lifecycle/queues.ts";
import { collect } from "../lifecycle/uploads.ts";
import { removeNode, setDraining } from "../nodes/admin.ts";
import { rotateToken, signOut } from "../nodes/joining.ts";
import { closeNodes, openNodes } from "../nodes/opening.ts";
import { cancelReservation, changeReservation, reserve } from "../reservations/grant.ts";
import type { State } from "../state/state.ts";
import { cancel, planCancel, suspend } from "./cancel.ts";
import { change } from "./change.ts";
import { requeue } from "./requeue.ts";
import { retry } from "./retry.ts";
import { removeSecret, setSecret } from "./secrets.ts";
import { submit } from "./submit.ts";
import { setTemplate } from "./templates.ts";
import { addUser, changeUser, removeUser } from "./users.ts";

/** A handler either refuses and has changed nothing, or has made its whole change. */
type Handler<Type extends RequestType> = (
  state: State,
  caller: UserRecord,
  request: Request<Type>,
  past: Past,
) => Result<Reply<Type>>;

function forAdmins<Type extends RequestType>(action: string, handler: Handler<Type>): Handler<Type> {
  return (state, caller, request, past) =>
    caller.admin ? handler(state, caller, request, past) : refuse("forbidden", `only an administrator may ${action}`);
}

export const HANDLERS: { [Type in RequestType]: Handler<Type> } = {
  submit: (state, caller, { job }, past) => submit(state, caller, job, past),
  cancel,
  planCancel,
  retry,
  requeue,
  collect,
  change,
  suspend,
  resume: suspend,
  setTemplate,
  scale: changeService,
  setServiceToken: changeService,
  setSecret: (state, { name }, request) => setSecret(state, name, request),
  removeSecret: (state, { name }, request) => removeSecret(state, name, request.name),

  applyFleet: forAdmins("apply a fleet", (state, caller, { name, spec }) => applyFleet(state, caller.name, name, spec)),
  removeFleet: forAdmins("remove a fleet", (state, caller, { name }) => removeFleet(state, caller.name, name)),
  drainNode: forAdmins("drain a node", (state, { name }, { node, force }) =>
    setDraining(state, name, node, true, force),
  ),
  undrainNode: forAdmins("undrain a node", (state, { name }, { node }) => setDraining(state, name, node, false, false)),
  openNodes: forAdmins("open a node", (state, { name }, request) => openNodes(state, name, request)),
  closeNodes: forAdmins("close a node", (state, { name }, request) => closeNodes(state, name, request)),
  removeNode: forAdmins("remove a node", (state, { name }, request) => removeNode(state, name, request)),

  addUser: forAdmins("add a user", (state, { name }, request) => addUser(state, name, request)),
  changeUser,
  removeUser: forAdmins("remove a user", (state, { name }, request) => removeUser(state, name, request.name)),
  rotateToken: forAdmins("rotate a token", (state, { name }, request) => rotateToken(state, name, request)),
  signOut,

  applyQueues: forAdmins("change the queues", (state, { name }, { config }) => {
    const applied = applyQueues(state, name, config);
    return applied.ok ? ok({ queues: queueViews(state.queues.root) }) : applied;
  }),

  reserve,
  changeReservation,
  cancelReservation: (state, caller, { name }) => cancelReservation(state, caller, name),
  bind: rebind,
  unbind: rebind,
};

/**
 * What a batch of requests needs from the store, as far as can be told from what is `known` already: a job that is
 * to be retried has dependencies and an application of its own. What is live now stays within reach for the batch.
 */
export function pastNeeded(
  state: State,
  batch: readonly { caller: string; request: Request }[],
  known: Past,
): PastQuery {
  const query: PastQuery = { jobs: [], pagesOf: [], apps: [...state.appsToRecall.values()] };
  for (const { caller, request } of batch) {
    if (request.type === "submit") {
      const { after, afterAny, app } = request.job;
      query.jobs.push(...after, ...afterAny);
      if (app !== null) query.apps.push({ user: caller, id: app });
    } else if (request.type === "retry") {
      const record = state.jobs.get(request.job)?.record ?? known.jobs.find(({ id }) => id === request.job);
      query.jobs.push(request.job, ...(record?.waitsFor ?? []));
      query.pagesOf.push(request.job);
      if (record?.app) query.apps.push({ user: record.user, id: record.app.id });
    } else if ("jobs" in request) for (const id of request.jobs) query.jobs.push(id);
    else if ("job" in request) query.jobs.push(request.job);
  }
  return {
    jobs: [...new Set(query.jobs)].filter((id) => !state.jobs.has(id)),
    pagesOf: [...new Set(query.pagesOf)].filter((id) => !state.jobs.has(id)),
    apps: query.apps.filter((app) => !state.apps.has(appKey(app))),
  };
}

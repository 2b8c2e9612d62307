import { ok, type Result, refuse } from "../model/base/refusal.ts";
import type { Reply, RequestType } from "../model/wire/requests.ts";
import { applyFleet, removeFleet } from "./fleets/changes.ts";
import { dropBridge } from "./kinds/pod/nodes.ts";
import type { Kube } from "./kinds/pod/pod.ts";
import { changeService } from "./kinds/service/changes.ts";
import { collect } from "./lifecycle/uploads.ts";
import { removeNode, setDraining } from "./nodes/admin.ts";
import { closeNodes, openNodes } from "./nodes/opening.ts";
import { cancel, planCancel } from "./requests/cancel.ts";
import { change } from "./requests/change.ts";
import { rotateToken, signOut } from "./requests/credentials.ts";
import { applyQueues, queueViews } from "./requests/queues.ts";
import { requeue } from "./requests/requeue.ts";
import { retry } from "./requests/retry.ts";
import { removeSecret, setSecret } from "./requests/secrets.ts";
import { submit } from "./requests/submit.ts";
import { suspend } from "./requests/suspend.ts";
import { setTemplate } from "./requests/templates.ts";
import { addUser, changeUser, removeUser } from "./requests/users.ts";
import { cancelReservation, changeReservation, reserve } from "./reservations/grant.ts";
import { rebind } from "./reservations/rebind.ts";
import type { Handler } from "./state/state.ts";

function forAdmins<Type extends RequestType>(action: string, handler: Handler<Type>): Handler<Type> {
  return (state, caller, request, past) =>
    caller.admin ? handler(state, caller, request, past) : refuse("forbidden", `only an administrator may ${action}`);
}

export type Handlers = { [Type in RequestType]: (...args: Parameters<Handler<Type>>) => Result<Reply<Type>> };

export const requestHandlers = (kube: Kube): Handlers => ({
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
  rotateToken: forAdmins("rotate a token", (state, { name }, request) => {
    const message = `${name} has replaced the bridge token; --token-file must hold the new one`;
    if (request.kind === "bridge") dropBridge(kube, { message, final: true });
    return rotateToken(state, name, request);
  }),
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
});

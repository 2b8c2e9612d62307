import type { Request } from "../../src/model/wire/requests.ts";
import type { Decision } from "../store/decision.ts";
import { isOfKubernetes } from "../store/tables.ts";
import type { Check, World } from "../world/world.ts";

interface SignOut {
  user: string;
  id: string;
  untilMs: number;
  generation: number;
}

/** P12: a name's new user has nothing of the last one's, a sign-out lasts, and a fleet's nodes are open as it is. */
export function accessChanges(world: World): Check {
  const { tables } = world;
  const asked = new Map<string, { caller: string; request: Request }>();
  const removed = new Set<string>();
  const knownNodes = new Set<string>();
  let signOuts: SignOut[] = [];

  function checkNewcomer(name: string): void {
    const holdings = {
      "a secret": [...tables.secrets.values()].some(({ user }) => user === name),
      "a live job": [...tables.liveJobs.values()].some((job) => job.user === name && !isOfKubernetes(job)),
      "a place in a reservation": [...tables.liveReservations.values()].some(
        ({ owner, users }) => owner === name || users.includes(name),
      ),
      "a node or a fleet": [...tables.nodes.values(), ...tables.fleets.values()].some(
        ({ openTo }) => Array.isArray(openTo) && openTo.includes(name),
      ),
      "an entry in the queues": new RegExp(`"users":\\[[^\\]]*"${name}"`).test(JSON.stringify(tables.queues)),
    };
    for (const [what, isHeld] of Object.entries(holdings))
      if (isHeld) world.fail("P12", `the new user ${name} has ${what} of the last one's`);
    world.count("a removed user's name is given again");
  }

  function checkOpened({ fleets, to }: Request<"openNodes">): void {
    for (const { name } of fleets.flatMap((fleet) => tables.fleets.get(fleet)?.members ?? [])) {
      const { openTo = [] } = tables.nodes.get(name) ?? { openTo: to };
      if (to === "everyone" ? openTo !== to : !to.every((user) => openTo.includes(user)))
        world.fail("P12", `${name} is not opened with its fleet`);
      world.count("a fleet is opened");
    }
  }

  function checkJoined({ commit }: Decision): void {
    for (const name of commit.removedNodes) knownNodes.delete(name);
    for (const { name, info, openTo, rejoined } of commit.nodes) {
      const ofFleet = tables.fleets.get(info.fleet ?? "")?.openTo;
      const follows =
        !knownNodes.has(name) && info.sharedAccount && !rejoined && ofFleet && commit.requests.length === 0;
      if (follows && `${openTo}` !== `${ofFleet}`) world.fail("P12", `${name} joins, and is not open as its fleet is`);
      knownNodes.add(name);
    }
  }

  function checkSignOuts(nowMs: number): void {
    signOuts = signOuts.filter(({ untilMs }) => untilMs > nowMs);
    for (const { user, id, generation } of signOuts) {
      const stored = tables.users.get(user)?.signOuts;
      if ((stored?.generation ?? 0) <= generation && !stored?.sessions.some((session) => session.id === id))
        world.fail("P12", `the session ${id} of ${user} works again after its sign-out`);
      world.count("a sign-out lasts");
    }
  }

  const generations = new Map<string, number>();
  return {
    requested({ caller, key, request }): void {
      asked.set(`${caller} ${key}`, { caller, request });
    },
    committed(decision): void {
      const { commit, nowMs } = decision;
      for (const { caller, request } of commit.requests.flatMap(({ key }) => asked.get(key) ?? [])) {
        // Another request of the same batch may have changed the outcome.
        const isAlone = commit.requests.length === 1;
        if (request.type === "signOut")
          signOuts.push({ user: caller, ...request.session, generation: generations.get(caller) ?? 0 });
        else if (request.type === "openNodes" && isAlone) checkOpened(request);
        else if (request.type === "addUser" && isAlone && removed.has(request.name)) checkNewcomer(request.name);
        else if (request.type === "removeUser") {
          removed.add(request.name);
          signOuts = signOuts.filter(({ user }) => user !== request.name);
          generations.delete(request.name);
        }
      }
      for (const user of commit.users) generations.set(user.name, user.signOuts?.generation ?? 0);
      if (commit.users.length > 0) checkSignOuts(nowMs);
      checkJoined(decision);
      for (const { id, job, user } of decision.placed) {
        if (job <= (tables.users.get(user)?.added?.lastJob ?? 0) && !isOfKubernetes(tables.jobs.get(job)))
          world.fail("P12", `attempt ${id} runs an earlier user's job as the new ${user}`);
      }
    },
  };
}

import { type JoinProof, SUBJECT_LENGTH } from "../../model/base/credentials.ts";
import type { Hash } from "../../model/base/ids.ts";
import type { ConnectionRefusal, Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";
import { findMember } from "./membership.ts";

/** Which agents may join. */

export function revokeNode(state: State, { name, record }: Node, by: string): void {
  const revoked = { name: record.agent, node: name, by, joinSeed: state.credentials.seeds.join };
  state.credentials.put(revoked);
}

/**
 * What a token for that one node is signed for. It changes when an agent takes the name, so such a token works once.
 * Undefined for a name that neither a node nor a fleet has.
 */
export function joinSubject(state: State, name: string): string | undefined {
  const digest = (...parts: unknown[]): string => state.settings.hash(JSON.stringify(parts)).slice(0, SUBJECT_LENGTH);
  const node = state.nodes.get(name);
  if (node) return node.manager ? undefined : digest(name, node.record.agent, state.credentials.seeds.join);
  const found = findMember(state, name);
  if (!found) return undefined;
  const { fleet, member } = found;
  // An instance that is on its way cannot be given another token, so its own outlasts a rotation.
  return digest(name, fleet.id, member.sinceMs, fleet.spec.kind === "ssh" && state.credentials.seeds.join);
}

export function removalOf(state: State, agent: Hash): ConnectionRefusal | null {
  const revoked = state.credentials.revokedNodes.get(agent);
  if (!revoked) return null;
  const fleet = findMember(state, revoked.node)?.fleet.name;
  const remedy = fleet
    ? `apply the fleet ${fleet} again`
    : "delete node.secret from its data directory, and start its agent with the current join token";
  const message = `${revoked.node} was removed from the cluster by ${revoked.by}; to add it again, ${remedy}`;
  return { message, final: true, dismissed: true };
}

/** Why that token does not give the name to an agent that does not hold it. */
export function joinProblem(state: State, name: string, proof: JoinProof | null): string | undefined {
  if (!proof) return `this agent does not hold the name ${name}, and has shown no join token`;
  if (proof.token === "node") {
    if (proof.subject === joinSubject(state, name)) return undefined;
    return `this token is for another --name or --fleet, or has been used or ended; \`berth node token ${name}\` makes another`;
  }
  if (proof.seed !== state.credentials.seeds.join)
    return "the join token has been replaced; --token-file must hold the new one";
  if (!state.nodes.has(name)) return undefined;
  return `another agent holds the name ${name}; choose another --name, or if this machine replaces it, join with the token from \`berth node token ${name}\``;
}

/** Whether a machine that joins under this name could be one that was removed, with a token that it had then. */
export function mayBeRemoved(state: State, name: string, proof: JoinProof | null): boolean {
  if (proof?.token !== "cluster") return false;
  return [...state.credentials.revokedNodes.values()].some(
    ({ node, joinSeed }) => node === name && joinSeed === proof.seed,
  );
}

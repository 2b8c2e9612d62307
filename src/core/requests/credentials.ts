import type { ClusterTokenKind } from "../../model/base/credentials.ts";
import { ok, type Result } from "../../model/base/refusal.ts";
import type { UserRecord } from "../../model/records/user.ts";
import type { Request } from "../../model/wire/requests.ts";
import type { Handler, State } from "../state/state.ts";

const MOST_SIGN_OUTS = 256;

export function rotateToken(
  state: State,
  by: string,
  { kind, seed }: Omit<Request<"rotateToken">, "type">,
): Result<{ kind: ClusterTokenKind }> {
  state.credentials.put({ name: kind, seed, atMs: state.nowMs });
  state.emit({ type: "token.rotated", token: kind, by });

  return ok({ kind });
}

/** Ends all of a user's sign-ins to the page. */
export function endSignIns(user: UserRecord): void {
  user.signOuts = { generation: (user.signOuts?.generation ?? 0) + 1, sessions: [] };
}

/** One sign-out too many ends all of that user's sign-ins, which takes no space. */
export const signOut: Handler<"signOut"> = (state, user, { session }) => {
  const { generation = 0, sessions = [] } = user.signOuts ?? {};
  user.signOuts = { generation, sessions: [...sessions.filter(({ untilMs }) => untilMs > state.nowMs), session] };
  if (user.signOuts.sessions.length > MOST_SIGN_OUTS) endSignIns(user);
  state.users.save(user);
  return ok({ name: user.name });
};

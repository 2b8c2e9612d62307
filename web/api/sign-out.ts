import { RefusedError } from "../../src/client/transport/errors.ts";
import { Observable } from "../state/observable.ts";
import { send } from "./request.ts";
import { session, setSession } from "./session.ts";

/** Set if the last sign-out did not reach the server. */
export const signOutProblem = new Observable<string | undefined>(undefined);

/** The browser forgets the session at once, so that whoever walks away from it need not wait for the server. */
export async function signOut(): Promise<void> {
  const ending = session.get();
  if (!ending) return;
  setSession(null);
  signOutProblem.set(undefined);
  await send("DELETE", "/sessions/current", {}, ending.token).catch((error: Error) => {
    if (error instanceof RefusedError && error.code === "unauthenticated") return;
    signOutProblem.set(
      `This browser has forgotten your session, but the server may not have ended it: ${error.message}. berth user token ends all of your sessions.`,
    );
  });
}

import { randomUUID } from "node:crypto";

/** An order may be lost with its connection, so the wait for the agent's call has an end. */
const DIAL_TIMEOUT_MS = 5_000;

/** Agents listen on no port. To get a connection from one, the server sends it a token, and it calls back with that. */
export class DialBacks<Call> {
  private readonly expected = new Map<string, { node: string; arrive(call: Call): void }>();

  /** `order` sends the token, and says whether it could. Undefined if the call does not come. */
  expect(node: string, order: (token: string) => boolean, signal?: AbortSignal): Promise<Call | undefined> {
    return new Promise((resolve) => {
      const token = randomUUID();
      const arrive = (call?: Call): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", giveUp);
        this.expected.delete(token);
        resolve(call);
      };
      const giveUp = (): void => arrive();
      const timer = setTimeout(giveUp, DIAL_TIMEOUT_MS);
      signal?.addEventListener("abort", giveUp);
      this.expected.set(token, { node, arrive });
      if (signal?.aborted || !order(token)) giveUp();
    });
  }

  /** False unless that token was issued to that node, and is still wanted. */
  deliver(token: string, node: string, call: Call): boolean {
    const expected = this.expected.get(token);
    if (expected?.node !== node) return false;
    expected.arrive(call);
    return true;
  }
}

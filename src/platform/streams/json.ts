import { orUndefined } from "../errors.ts";

/** A peer's message, of which only the syntax is checked. Undefined unless it is an object in JSON. */
export function parseMessage<Message>(text: string): Message | undefined {
  const message: unknown = orUndefined(() => JSON.parse(text));
  return typeof message === "object" && message !== null ? (message as Message) : undefined;
}

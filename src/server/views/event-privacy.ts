import type { ClusterEvent } from "../../model/records/events.ts";
import type { UserRecord } from "../../model/records/user.ts";

/** Events record more than the views show. An ordinary user reads no more in an event than in a view. */

type Fields = Record<string, unknown>;

function isAbout(reader: UserRecord, { user, seq }: { user: string; seq: number }): boolean {
  return user === reader.name && seq >= (reader.added?.seq ?? 0);
}

/** What takes the place of an event's fields for that reader. A field that is undefined is left out. */
export function redactions(event: ClusterEvent, reader: UserRecord): Fields | undefined {
  if (reader.admin) return undefined;
  switch (event.type) {
    case "secret.set":
    case "secret.removed":
    case "template.set":
    case "template.removed": {
      const { user, seq, type } = event;
      if (user === null || isAbout(reader, { user, seq })) return undefined;
      const [thing, action] = type.split(".");
      return { name: null, message: `${user} ${type === "template.set" ? "applied" : action} a ${thing}` };
    }
    case "user.added":
    case "user.changed":
    case "user.disabled":
    case "user.enabled":
    case "user.removed":
      if (isAbout(reader, event)) return undefined;
      return { user: null, admin: undefined, message: `${event.by} ${event.type.slice("user.".length)} a user` };
    case "queues.changed":
      return { queues: null };
    case "node.joined":
      return { info: { ...event.info, kube: undefined }, credential: undefined };
    case "node.removed":
      return { revoked: undefined };
    default:
      return undefined;
  }
}

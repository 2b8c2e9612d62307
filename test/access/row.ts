import type { Message, Role } from "./roles.ts";
import type { World } from "./world.ts";

/** What fills a route in: each `{name}` of its path, and the rest of the request. */
export interface Particulars extends Pick<Message, "body" | "upgrade" | "readUntil"> {
  params?: Record<string, string | number>;
  query?: string;
  /** What follows the path of a route that takes any. */
  below?: string;
}

export interface Row {
  /** As the OpenAPI document writes it. */
  route: string;
  admits: Role[];
  /** Roles that are refused with this status. For all others it is 401 or 403. */
  refuses?: { status: number; roles: Role[] };
  /** Called once for all who are refused and the first who is admitted, and then again for each of the others. */
  ask?(world: World): Particulars | Promise<Particulars>;
  /** Private text that the first who is admitted must find in the answer, or the search for leaks would prove nothing. */
  shows?: string;
  /** Takes the answer to one who was admitted. */
  after?(world: World, text: string): void;
}

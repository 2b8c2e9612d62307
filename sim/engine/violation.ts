/** What a run can show to be false: a promise, or one of the other things that are checked. */
export type Property =
  | `P${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 12}`
  | "applications"
  | "preemption"
  | "limits"
  | "pods"
  | "services"
  | "fleets"
  | "secrets"
  | "credentials"
  | "workflows"
  | "schedules"
  | "verification"
  | "time"
  | "reload"
  | "audit"
  | "scenario"
  | "bug";

export class Violation extends Error {
  constructor(
    readonly property: Property,
    message: string,
  ) {
    super(message);
  }
}

export type AppState = "accepted" | "running" | "completing" | "completed";

/** One generation of one user's application id. */
export interface AppRecord {
  user: string;
  id: string;
  generation: number;
  state: AppState;
  createdAtMs: number;
  /** While completing, when it will complete; afterwards, when it did. */
  completesAtMs: number | null;
}

import type { ReservationId } from "../base/ids.ts";
import type { Resources } from "../base/resources.ts";
import type { Repeat } from "./spec.ts";

export type ReservationTarget =
  | { kind: "nodes"; count: number; labels: Record<string, string> }
  | { kind: "hosts"; hosts: string[] }
  | { kind: "all"; labels: Record<string, string> }
  | { kind: "part"; resources: Resources; labels: Record<string, string> };

export type ReservationState = "waiting" | "active" | "ended" | "cancelled";

export interface ReservationRecord {
  id: ReservationId;
  name: string;
  owner: string;
  users: string[];
  groups: string[];
  maintenance: boolean;
  removeOnIdle: boolean;
  target: ReservationTarget;
  repeat: Repeat | null;
  /** When each window that has not closed yet opens, in order. After the last has closed, that one alone. */
  startsMs: number[];
  durationMs: number;
  /**
   * Whole, or `target.resources` of each. `capacity` is what a replacement must have. A slot whose node was
   * `removed` claims nothing, not even of a node that joins under that name.
   */
  nodes: { name: string; capacity: Resources; removed?: true }[];
  state: ReservationState;
  /** Some of its nodes cannot be used, and nothing could replace them. */
  degraded: boolean;
  /** A job has started in it since its last window closed. */
  used: boolean;
  createdAtMs: number;
  endedAtMs: number | null;
}

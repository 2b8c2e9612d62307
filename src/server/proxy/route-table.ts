import type { Observation } from "../../core/cluster.ts";
import type { Cancel, Clock } from "../../model/base/host.ts";
import type { AttemptId } from "../../model/base/ids.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { Route } from "../../model/records/service.ts";
import type { Changes } from "../../model/records/stored-state.ts";
import { type Leader, type Leadership, NOT_LEADING, type Role } from "../loop/leader.ts";

/** After a read that the leader was too busy for. */
const REREAD_MS = 100;

interface Listener {
  changed(): void;
  lost(attempt: AttemptId): void;
}

/** A copy of the leader's committed routes, so that a request to a service need not wait for the commit loop. */
export class RouteTable {
  private leader: Leader | undefined;
  private routes: Map<string, Route> | undefined;
  private reading: Promise<void> | undefined;
  private readonly stopWatching: Cancel;

  constructor(
    leadership: Leadership,
    private readonly clock: Clock,
    private readonly listener: Listener,
  ) {
    this.stopWatching = leadership.watch((role) => this.roleChanged(role));
    const role = leadership.current();
    if (role.role === "leader") this.lead(role.leader);
  }

  /** Resolves once it shows each change that has been acknowledged. */
  async upToDate(): Promise<void> {
    await this.reading;
  }

  find(name: string): Result<Route> {
    if (!this.routes) return NOT_LEADING;
    const route = this.routes.get(name);
    return route ? ok(route) : refuse("not_found", `there is no service ${JSON.stringify(name)}`);
  }

  all(): Route[] {
    return [...(this.routes?.values() ?? [])];
  }

  observe(observation: Observation): void {
    this.leader?.observe(observation);
  }

  stop(): void {
    this.stopWatching();
    this.forget();
  }

  private roleChanged(role: Role): void {
    this.forget();
    if (role.role === "leader") this.lead(role.leader);
  }

  private forget(): void {
    this.leader = this.routes = this.reading = undefined;
    this.listener.changed();
  }

  private lead(leader: Leader): void {
    this.leader = leader;
    leader.watch((changes) => changes && this.committed(leader, changes));
    this.read(leader);
  }

  private committed(leader: Leader, { jobs, attempts }: Changes): void {
    const replicas = attempts.filter((attempt) => attempt.replica);
    for (const { id, reason } of replicas) if (reason === "lost") this.listener.lost(id);
    if (replicas.length > 0 || jobs.some(({ kind }) => kind === "service")) this.read(leader);
  }

  /** Reads are answered in the order of their asking, so a later one is never overtaken. */
  private read(leader: Leader): void {
    if (this.leader !== leader) return;
    this.reading = leader
      .read((reader) => reader.routes())
      .then((result) => {
        if (this.leader !== leader) return;
        if (!result.ok) return void this.clock.after(REREAD_MS, () => this.read(leader));
        this.routes = new Map(result.value.map((route) => [route.name, route]));
        this.listener.changed();
      });
  }
}

import type { Cancel, Clock } from "../../model/base/host.ts";
import type { AttemptId, JobId } from "../../model/base/ids.ts";
import { ok, type Result, refuse } from "../../model/base/refusal.ts";
import type { Route } from "../../model/records/service.ts";
import type { Leadership } from "../loop/leader.ts";
import { ReplicaLoads } from "./loads.ts";
import { RequestMeter } from "./meter.ts";
import { RouteTable } from "./route-table.ts";
import { RoutedRequest } from "./routed-request.ts";

/** For each caller, so that none can shut the others out of a service that they share. */
const MAX_REQUESTS_PER_REPLICA = 1_000;
const REPORT_EVERY_MS = 1_000;

interface Traffic {
  meter: RequestMeter;
  /** By caller. */
  inFlight: Map<string, number>;
}

/**
 * Chooses a replica for each request, and tells the core how busy services are and when a retired replica has no
 * request left. It does no I/O. It outlives a term, as requests that are under way do.
 */
export class Balancer {
  private readonly table: RouteTable;
  private readonly loads: ReplicaLoads;
  private readonly traffic = new Map<JobId, Traffic>();
  private readonly inFlight = new Set<RoutedRequest>();
  private cancelReport: Cancel | undefined;

  /** `lost` hears of replicas whose nodes are lost: their connections will never answer. */
  constructor(
    leadership: Leadership,
    private readonly clock: Clock,
    lost: (attempt: AttemptId) => void,
  ) {
    this.table = new RouteTable(leadership, clock, { lost, changed: () => this.routesChanged() });
    this.loads = new ReplicaLoads(clock, (attempt) => this.table.observe({ type: "quiet", attempt }));
  }

  async find(name: string): Promise<Result<Route>> {
    await this.table.upToDate();
    return this.table.find(name);
  }

  /** That service's route as it is now, or as it was if the service has ended. */
  latest(route: Route): Route {
    const found = this.table.find(route.name);
    return found.ok && found.value.job === route.job ? found.value : route;
  }

  admit(route: Route, caller: string): Result<RoutedRequest> {
    const traffic = this.trafficOf(route);
    const { scaling } = route.settings;
    if (scaling) traffic.meter.count(this.clock.monotonicMs(), scaling.windowMs);
    const own = traffic.inFlight.get(caller) ?? 0;
    if (own >= MAX_REQUESTS_PER_REPLICA * Math.max(1, route.replicas.length))
      return refuse("unavailable", `${route.name} has too many requests under way for ${caller}; try again`);
    const { table, loads, clock } = this;
    const ended = (): void => {
      if (!this.inFlight.delete(routed)) return;
      const left = (traffic.inFlight.get(caller) as number) - 1;
      if (left > 0) traffic.inFlight.set(caller, left);
      else traffic.inFlight.delete(caller);
    };
    const routed = new RoutedRequest(route, { table, loads, clock, ended });
    const isFirst = traffic.inFlight.size === 0;
    this.inFlight.add(routed);
    traffic.inFlight.set(caller, own + 1);
    if (route.wanted === 0 && isFirst) this.reportTraffic(route);
    return ok(routed);
  }

  stop(): void {
    this.table.stop();
  }

  private trafficOf({ job }: Route): Traffic {
    const traffic = this.traffic.get(job) ?? { meter: new RequestMeter(this.clock.monotonicMs()), inFlight: new Map() };
    this.traffic.set(job, traffic);
    return traffic;
  }

  private routesChanged(): void {
    const routes = this.table.all();
    const live = new Set(routes.map((route) => route.job));
    for (const job of this.traffic.keys()) if (!live.has(job)) this.traffic.delete(job);
    this.loads.follow(routes);
    for (const routed of this.inFlight) routed.wake();
    if (routes.some((route) => route.settings.scaling)) this.cancelReport ??= this.reportLater();
    else {
      this.cancelReport?.();
      this.cancelReport = undefined;
    }
  }

  private reportLater(): Cancel {
    return this.clock.after(REPORT_EVERY_MS, () => {
      this.cancelReport = this.reportLater();
      for (const route of this.table.all()) this.reportTraffic(route);
    });
  }

  /** A service is not idle while a request is under way, however long ago that came. */
  private reportTraffic(route: Route): void {
    const { scaling } = route.settings;
    if (!scaling) return;
    const { meter, inFlight } = this.trafficOf(route);
    const { requests, whole } = meter.read(this.clock.monotonicMs(), scaling.windowMs);
    const requestsPerSecond = Math.max(requests, Math.min(1, inFlight.size)) / (scaling.windowMs / 1000);
    // A new leader has not seen the requests that came before it, so it may ask for more replicas but not for fewer.
    if (whole || requestsPerSecond > route.wanted * scaling.targetRps)
      this.table.observe({ type: "traffic", job: route.job, requestsPerSecond });
  }
}

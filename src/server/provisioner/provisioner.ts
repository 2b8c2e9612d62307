import type { Cancel } from "../../model/base/host.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { Changes } from "../../model/records/stored-state.ts";
import type { Leader, Leadership, Role } from "../loop/leader.ts";
import { type ElasticRecord, FleetReconciler, type ProvisionerHost } from "./reconciler.ts";

const RETRY_MS = 1000;

/** Gives each elastic fleet a reconciler for one epoch, and keeps it told of what has been committed. */
class Term {
  private readonly reconcilers = new Map<string, FleetReconciler>();
  private readonly cancels = new Set<Cancel>();
  private ended = false;

  constructor(
    private readonly leader: Leader,
    private readonly host: ProvisionerHost,
  ) {
    this.cancels.add(leader.watch((changes) => (changes ? this.follow(changes) : this.end())));
    void this.load();
  }

  end(): void {
    this.ended = true;
    for (const reconciler of this.reconcilers.values()) reconciler.stop();
    for (const cancel of this.cancels) cancel();
    this.cancels.clear();
  }

  private async load(): Promise<void> {
    const fleets = await this.leader.read((reader) => reader.fleetRecords());
    if (this.ended) return;
    if (fleets.ok) for (const fleet of fleets.value) this.keep(fleet);
    else this.cancels.add(this.host.clock.after(RETRY_MS, () => void this.load()));
  }

  private follow({ fleets, removedFleets }: Changes): void {
    for (const name of removedFleets) this.retire(name);
    for (const fleet of fleets) this.keep(structuredClone(fleet));
  }

  private keep(fleet: FleetRecord): void {
    if (this.reconcilers.get(fleet.name)?.fleet.id !== fleet.id) this.retire(fleet.name);
    if (!isElastic(fleet)) return;
    const reconciler = this.reconcilers.get(fleet.name);
    if (reconciler) reconciler.update(fleet);
    else this.reconcilers.set(fleet.name, new FleetReconciler(fleet, this.leader, this.host));
  }

  /** A removed fleet is swept for as long as a creation may take, since one that was given up on may yet finish. */
  private retire(name: string): void {
    const reconciler = this.reconcilers.get(name);
    if (!reconciler) return;
    this.reconcilers.delete(name);
    reconciler.update({ ...reconciler.fleet, members: [] });
    const stop = (): void => {
      this.cancels.delete(stop);
      cancelTimer();
      reconciler.stop();
    };
    const cancelTimer = this.host.clock.after(reconciler.fleet.spec.joinTimeoutMs, stop);
    this.cancels.add(stop);
  }
}

function isElastic(fleet: FleetRecord): fleet is ElasticRecord {
  return fleet.spec.kind === "elastic";
}

/** While this server leads, creates and destroys the instances that the core has ordered. It decides nothing. */
export function startProvisioner(leadership: Pick<Leadership, "current" | "watch">, host: ProvisionerHost): Cancel {
  let term: Term | undefined;
  const assume = (role: Role): void => {
    term?.end();
    term = role.role === "leader" ? new Term(role.leader, host) : undefined;
  };
  const unwatch = leadership.watch(assume);
  assume(leadership.current());
  return () => {
    unwatch();
    term?.end();
  };
}

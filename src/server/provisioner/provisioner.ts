import type { FleetRecord } from "../../model/fleet-records.ts";
import type { Cancel } from "../../model/host.ts";
import type { Changes } from "../../model/stored-state.ts";
import type { Decider, Leadership, Role } from "../loop/leader.ts";
import { type ElasticRecord, FleetKeeper, type ProvisionerHost } from "./reconciler.ts";

const RETRY_MS = 1000;

/** Gives each elastic fleet a keeper for one epoch, and keeps it told of what has been committed. */
class Term {
  private readonly keepers = new Map<string, FleetKeeper>();
  private readonly cancels = new Set<Cancel>();
  private ended = false;

  constructor(
    private readonly decider: Decider,
    private readonly host: ProvisionerHost,
  ) {
    this.cancels.add(decider.watch((changes) => (changes ? this.follow(changes) : this.end())));
    void this.load();
  }

  end(): void {
    this.ended = true;
    for (const keeper of this.keepers.values()) keeper.stop();
    for (const cancel of this.cancels) cancel();
    this.cancels.clear();
  }

  private async load(): Promise<void> {
    const fleets = await this.decider.read((reader) => reader.fleetRecords());
    if (this.ended) return;
    if (fleets.ok) for (const fleet of fleets.value) this.keep(fleet);
    else this.cancels.add(this.host.clock.after(RETRY_MS, () => void this.load()));
  }

  private follow({ fleets, removedFleets }: Changes): void {
    for (const name of removedFleets) this.retire(name);
    for (const fleet of fleets) this.keep(structuredClone(fleet));
  }

  private keep(fleet: FleetRecord): void {
    if (this.keepers.get(fleet.name)?.record.id !== fleet.id) this.retire(fleet.name);
    if (!isElastic(fleet)) return;
    const keeper = this.keepers.get(fleet.name);
    if (keeper) keeper.update(fleet);
    else this.keepers.set(fleet.name, new FleetKeeper(fleet, this.decider, this.host));
  }

  /** A removed fleet is swept for as long as a creation may take, since one that was given up on may yet finish. */
  private retire(name: string): void {
    const keeper = this.keepers.get(name);
    if (!keeper) return;
    this.keepers.delete(name);
    keeper.update({ ...keeper.record, members: [] });
    const stop = (): void => {
      this.cancels.delete(stop);
      cancelTimer();
      keeper.stop();
    };
    const cancelTimer = this.host.clock.after(keeper.record.spec.joinTimeoutMs, stop);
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
    term = role.role === "leader" ? new Term(role.decider, host) : undefined;
  };
  const unwatch = leadership.watch(assume);
  assume(leadership.current());
  return () => {
    unwatch();
    term?.end();
  };
}

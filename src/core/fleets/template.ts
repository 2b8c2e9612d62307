import { toResources } from "../../model/base/resources.ts";
import { countBlocks } from "../../model/fleet/blocks.ts";
import type { FleetRecord } from "../../model/fleet/records.ts";
import type { ElasticSpec } from "../../model/fleet/spec.ts";
import type { NodeInfo } from "../../model/node/node.ts";
import type { Demand } from "../state/live/demand.ts";
import { Node } from "../state/live/node.ts";
import type { State } from "../state/state.ts";

export type ElasticFleet = FleetRecord & { spec: ElasticSpec };

/** CPUs and memory that are not declared are taken to be plenty, so that one instance is made and shows the truth. */
const PLENTY = { cpus: 1_000_000, memory: 2 ** 50 };

export function elasticFleets(state: State): ElasticFleet[] {
  return [...state.fleets.values()].filter(
    (fleet): fleet is ElasticFleet => fleet.spec.kind === "elastic" && !fleet.removing,
  );
}

function declared({ name, spec }: ElasticFleet): NodeInfo {
  const { gpus = 0, gpuModel: model = null, gpuMemory: memoryBytes = null, ...sizes } = spec.resources;
  const capacity = toResources({ cpus: sizes.cpus ?? PLENTY.cpus, memory: sizes.memory ?? PLENTY.memory, gpus });
  return {
    capacity,
    gpus: Array.from({ length: gpus }, (_, id) => ({ id: `${id}`, model, vendor: null, memoryBytes })),
    labels: spec.labels,
    blocks: countBlocks(spec.blocks, capacity) ?? undefined,
    runtime: "podman",
    fleet: name,
    address: "",
    enforcesMemory: false,
    version: "",
  };
}

/** An instance that the fleet could make, as a node that is in no index and exists only to be asked what fits. */
export function imagineInstance(fleet: ElasticFleet, name = ""): Node {
  const info = fleet.observed ?? declared(fleet);
  // The next instance will not have the last one's name.
  const { hostname: _hostname, ...labels } = info.labels;
  return new Node({ name, agent: "", info: { ...info, labels }, openTo: fleet.openTo, lost: false, draining: false });
}

/** The fleets whose instances would take some part of a demand. */
export function fleetsFor(state: State, { parts }: Demand): ElasticFleet[] {
  return elasticFleets(state).filter(
    (fleet) => fleet.spec.max > 0 && parts.some(({ shape }) => imagineInstance(fleet).suits(shape)),
  );
}

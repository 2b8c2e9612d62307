import type { V1Container, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import {
  GPUS,
  isReservedResourceName,
  MEMORY,
  MILLI_CPUS,
  PODS,
  type Resources,
  sum,
} from "../../model/base/resources.ts";

export type Quantities = Readonly<Record<string, string | number>>;

const BERTHS_NAMES = new Map([
  ["cpu", MILLI_CPUS],
  ["memory", MEMORY],
  ["nvidia.com/gpu", GPUS],
]);

const QUANTITY = /^\+?(?=\.?\d)(\d*)\.?(\d*)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,3}))?$/;
const DECIMAL_SUFFIXES = "num_kMGTPE";
const BINARY_SUFFIXES = "_KMGTPE";

/** More than any node has, and small enough for sums to stay exact. */
const LARGEST = 2n ** 50n;

/** In units of 10 to the power of minus `places`, rounded up as Kubernetes does. Undefined if it is no quantity. */
export function parseQuantity(quantity: string | number, places = 0): number | undefined {
  const [matched, whole, fraction = "", binary = "_", decimal = "_", exponent = 0] =
    QUANTITY.exec(String(quantity)) ?? [];
  if (!matched) return undefined;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_SUFFIXES.indexOf(binary));
  const power = places - fraction.length + Number(exponent) + 3 * (DECIMAL_SUFFIXES.indexOf(decimal) - 3);
  const scale = 10n ** BigInt(Math.abs(power));
  const amount = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return Number(amount < LARGEST ? amount : LARGEST);
}

export function resourcesOf(quantities: Quantities = {}): Record<string, number> {
  const resources: Record<string, number> = {};
  for (const [name, quantity] of Object.entries(quantities)) {
    const ours = BERTHS_NAMES.get(name);
    if (ours || !isReservedResourceName(name))
      resources[ours ?? name] = parseQuantity(quantity, ours === MILLI_CPUS ? 3 : 0) ?? 0;
  }
  return resources;
}

export function quantitiesOf(resources: Resources): Record<string, string> {
  const theirs = (ours: string): string => [...BERTHS_NAMES].find(([, name]) => name === ours)?.[0] ?? ours;
  const asked = Object.entries(resources).filter(([name, amount]) => name !== PODS && amount > 0);
  return Object.fromEntries(
    asked.map(([name, amount]) => [theirs(name), `${amount}${name === MILLI_CPUS ? "m" : ""}`]),
  );
}

function largest(...all: Resources[]): Resources {
  const most: Record<string, number> = {};
  for (const each of all) for (const name in each) most[name] = Math.max(most[name] ?? 0, each[name] as number);
  return most;
}

/** While a container is being resized, it may hold what it had or what it asks for. */
function requestOf({ resources }: V1Container, status: V1ContainerStatus | undefined, infeasible: boolean): Resources {
  if (!status?.resources) return resourcesOf(resources?.requests);
  const held = resourcesOf(status.resources.requests);
  return infeasible ? held : largest(held, resourcesOf(resources?.requests), resourcesOf(status.allocatedResources));
}

/** The most that the pod holds at once: in its steady state, or while one of its init containers runs. */
export function effectiveRequest({ spec, status }: V1Pod): Resources {
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const infeasible = status?.conditions?.some(
    ({ type, reason }) => type === "PodResizePending" && reason === "Infeasible",
  );
  const request = (container: V1Container): Resources => {
    const own = statuses.find(({ name }) => name === container.name);
    return requestOf(container, own, infeasible === true);
  };

  let running: Resources = {};
  let peak: Resources = {};
  for (const container of spec?.initContainers ?? []) {
    const meanwhile = sum(running, request(container));
    if (container.restartPolicy === "Always") running = meanwhile;
    peak = largest(peak, meanwhile);
  }
  for (const container of spec?.containers ?? []) running = sum(running, request(container));
  const whole = { ...largest(peak, running), ...resourcesOf(spec?.resources?.requests) };
  const total = Object.entries({ ...sum(whole, resourcesOf(spec?.overhead)), [PODS]: 1 });
  return Object.fromEntries(total.map(([name, amount]) => [name, Math.min(amount, Number(LARGEST))]));
}

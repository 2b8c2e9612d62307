/**
 * How a node divides the descriptors that each of its two processes may have open. Users share each part, and the parts
 * together leave the agent and the launcher some for themselves. The fixed ceilings bound memory.
 */
export interface DescriptorLimits {
  /** The launcher's, for running tasks. The other parts are counted in connections. */
  taskDescriptors: number;
  /** Connections to tasks' own sockets. Each takes two descriptors in either process. */
  calls: number;
  /** Shells, inputs and forwarded connections. Each takes two of the agent's, and up to four of the launcher's. */
  sessions: number;
  /** Connections to replicas. Each takes two of the agent's, as do the next two kinds. */
  serviceConnections: number;
  /** Streams of output that last. */
  tails: number;
  /** Streams of output that end with what there is. */
  reads: number;
  probes: number;
}

/** Where the system does not say. */
export const USUAL_OPEN_FILES = 8192;

export function descriptorLimits(openFiles: number): DescriptorLimits {
  const part = (share: number, most: number): number => Math.min(Math.ceil(openFiles * share), most);
  return {
    taskDescriptors: part(3 / 8, 65_536),
    calls: part(1 / 16, 6_144),
    sessions: part(1 / 16, 1_600),
    serviceConnections: part(1 / 8, 6_144),
    tails: part(1 / 16, 384),
    reads: part(1 / 64, 48),
    probes: part(1 / 32, 384),
  };
}

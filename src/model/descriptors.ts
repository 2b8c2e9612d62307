/**
 * How a node divides the descriptors that each of its two processes may have open. Users share each part, and the parts
 * together leave the agent and the launcher some for themselves. The fixed ceilings bound memory.
 */
export interface NodeRoom {
  /** The launcher's, for running tasks. */
  taskDescriptors: number;
  /** Connections to tasks' own sockets, each of which takes two in either process. */
  calls: number;
  /** Streams of output that last, and those that end with what there is. Each takes two of the agent's. */
  tails: number;
  reads: number;
  /** Counted in descriptors, since a further process takes more than a forwarded connection. */
  tunnelDescriptors: number;
  probes: number;
}

/** Where the system does not say. */
export const USUAL_OPEN_FILES = 8192;

export function nodeRoom(openFiles: number): NodeRoom {
  const part = (share: number, most: number): number => Math.min(Math.ceil(openFiles * share), most);
  return {
    taskDescriptors: part(1 / 2, 65_536),
    calls: part(1 / 16, 6_144),
    tails: part(1 / 16, 384),
    reads: part(1 / 64, 48),
    tunnelDescriptors: part(1 / 4, 12_288),
    probes: part(1 / 16, 192),
  };
}

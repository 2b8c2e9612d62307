import type { Bundle } from "../../model/file-spec.ts";
import type { ExitReport } from "../../model/protocol.ts";
import type { Decider } from "../decider.ts";

/** An agent sends the blobs of four attempts at a time, and reports each attempt as soon as its last is stored. */
const REMEMBERED_PER_NODE = 10_000;

/** The bridge counts as one sender for all the nodes of Kubernetes. No node can have this name. */
export const THE_BRIDGE = "berth kube";

/**
 * The blobs that each node has sent lately. A report may name no others, so a node that only knows a hash can neither
 * hand another's file to a job nor vote for a result that it does not have. Memory is enough: an agent sends its blobs
 * again on each connection, and no connection outlives its decider.
 */
export class Deliveries {
  private readonly byNode = new Map<string, Map<string, number>>();

  note(node: string, { blob, bytes }: Bundle): void {
    const sent = this.byNode.get(node) ?? new Map<string, number>();
    this.byNode.set(node, sent);
    sent.delete(blob);
    sent.set(blob, bytes);
    if (sent.size > REMEMBERED_PER_NODE) sent.delete(sent.keys().next().value as string);
  }

  /** An exit that names anything else loses its output and files, and does not pass for a success. */
  vet(node: string, exit: ExitReport): ExitReport {
    const { stdout, stderr, harvest } = exit;
    const isSent = (kept: ExitReport["stdout"]): boolean =>
      !kept || !("blob" in kept) || this.byNode.get(node)?.get(kept.blob) === kept.bytes;
    if (isSent(stdout) && isSent(stderr) && (!harvest?.files || Object.values(harvest.files).every(isSent)))
      return exit;
    const message = `${node === THE_BRIDGE ? node : `node ${node}`} reported output or files that it had not sent`;
    return { ...exit, exitCode: exit.exitCode || 1, message, stdout: null, stderr: null, harvest: undefined };
  }
}

const byDecider = new WeakMap<Decider, Deliveries>();

export function deliveriesOf(decider: Decider): Deliveries {
  const deliveries = byDecider.get(decider) ?? new Deliveries();
  byDecider.set(decider, deliveries);
  return deliveries;
}

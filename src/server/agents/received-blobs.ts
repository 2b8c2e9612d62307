import type { Bundle } from "../../model/job/file-spec.ts";
import type { UploadReport } from "../../model/wire/protocol.ts";
import { perLeader } from "../loop/leader.ts";

/** An agent reports each blob as soon as it is stored. */
const REMEMBERED_PER_NODE = 1_000;

/** The bridge counts as one sender for all the nodes of Kubernetes. No node can have this name. */
export const THE_BRIDGE = "berth kube";

/**
 * The blobs that each node has sent lately. A report may name no others, so a node that only knows a hash can neither
 * hand another's file to a job nor vote for a result that it does not have. Memory is enough: an agent sends its blobs
 * again on each connection, and no connection outlives its leader.
 */
export class ReceivedBlobs {
  private readonly byNode = new Map<string, Map<string, number>>();

  note(node: string, { blob, bytes }: Bundle): void {
    const sent = this.byNode.get(node) ?? new Map<string, number>();
    this.byNode.set(node, sent);
    sent.delete(blob);
    sent.set(blob, bytes);
    if (sent.size > REMEMBERED_PER_NODE) sent.delete(sent.keys().next().value as string);
  }

  /** A part that is said to be anything else is lost. */
  verify(node: string, report: UploadReport): UploadReport {
    const { stored } = report;
    if (!stored || this.byNode.get(node)?.get(stored.blob) === stored.bytes) return report;
    const cause = `${node === THE_BRIDGE ? node : `node ${node}`} reported bytes that it had not sent`;
    return { ...report, outcome: "lost", stored: undefined, cause };
  }
}

export const receivedBlobsOf = perLeader(() => new ReceivedBlobs());

import type { NodeRecord } from "./node.ts";

/**
 * An agent without root runs every task under its own account, where each can read the others' files and the node's
 * credential. Such a node takes only administrators' work, and that of those to whom it has been opened. So does a node
 * that may be a removed machine which has come back.
 */

/** An empty list closes a node on purpose. */
export type OpenTo = "everyone" | string[];

/** What sets a submitter apart from the users whom no node names. Those have none. */
export type AccessClass = "administrator" | `user ${string}`;

type Gated = Pick<NodeRecord, "info" | "openTo" | "rejoined">;

export function needsOpening({ info, rejoined }: Gated): boolean {
  return info.sharedAccount === true || rejoined === true;
}

/** Why a node needs opening, to follow its name. */
export function whyClosed({ rejoined }: { rejoined?: boolean }): string {
  return rejoined ? "joined under a removed node's name" : "cannot keep users apart";
}

export function admits(node: Gated, access: AccessClass | undefined): boolean {
  const { openTo = [] } = node;
  if (!needsOpening(node) || openTo === "everyone" || access === "administrator") return true;
  return access !== undefined && openTo.includes(access.slice("user ".length));
}

export function accessView(node: Gated): OpenTo | "administrators" {
  return needsOpening(node) ? openToView(node.openTo ?? []) : "everyone";
}

export function openToView(openTo: OpenTo): OpenTo | "administrators" {
  return openTo.length === 0 ? "administrators" : openTo;
}

export function describeOpenTo(openTo: OpenTo | "administrators"): string {
  if (typeof openTo === "string") return openTo;
  return openTo.length === 0 ? "administrators" : `administrators and ${openTo.join(", ")}`;
}

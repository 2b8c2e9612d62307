import type { NodeRecord } from "./records.ts";

/**
 * An agent without root runs every task under its own account, where each can read the others' files and the node's
 * credential. Such a node takes only administrators' work, and that of those to whom it has been opened.
 */

/** An empty list closes a node on purpose. */
export type OpenTo = "everyone" | string[];

/** What sets a submitter apart from the users whom no node names. Those have none. */
export type AccessClass = "administrator" | `user ${string}`;

type Gated = Pick<NodeRecord, "info" | "openTo">;

export function admits({ info, openTo = [] }: Gated, access: AccessClass | undefined): boolean {
  if (!info.sharedAccount || openTo === "everyone" || access === "administrator") return true;
  return access !== undefined && openTo.includes(access.slice("user ".length));
}

export function accessView({ info, openTo = [] }: Gated): OpenTo | "administrators" {
  return info.sharedAccount ? openToView(openTo) : "everyone";
}

export function openToView(openTo: OpenTo): OpenTo | "administrators" {
  return openTo.length === 0 ? "administrators" : openTo;
}

export function describeOpenTo(openTo: OpenTo | "administrators"): string {
  if (typeof openTo === "string") return openTo;
  return openTo.length === 0 ? "administrators" : `administrators and ${openTo.join(", ")}`;
}

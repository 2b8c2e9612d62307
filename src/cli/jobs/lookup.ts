import type { Berth } from "../../client/berth.ts";
import type { JobRef } from "../../client/job-client.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import type { SpecView } from "../../model/wire/api.ts";

/** Ids are taken as they are, for the request that uses them to check; names are looked up. */
export async function jobIds(berth: Berth, refs: readonly JobRef[]): Promise<number[]> {
  const ids = new Set<number>();
  for (const ref of refs) {
    ids.add(/^[1-9]\d{0,14}$/.test(String(ref)) ? Number(ref) : (await berth.job(ref, { tasks: 0 })).id);
  }
  return [...ids];
}

/** Undefined for someone else's job. */
export function specIfAllowed(berth: Berth, id: number): Promise<SpecView | undefined> {
  return berth.spec(id).catch((error) => {
    if (error instanceof RefusedError && error.code === "forbidden") return undefined;
    throw error;
  });
}

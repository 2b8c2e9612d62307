import type { Bundle } from "../model/file-spec.ts";
import type { UploadStatus } from "../model/file-views.ts";
import { LIMITS } from "../model/limits.ts";
import { formatSize } from "../model/quantities.ts";
import { InputError } from "../model/refusal.ts";
import { measure } from "../platform/bundles/digest.ts";
import { pack } from "../platform/bundles/pack.ts";
import { scan } from "../platform/bundles/scan.ts";
import { systemReason } from "../platform/files.ts";
import type { Connection } from "./connection.ts";
import { RefusedError } from "./errors.ts";
import { counted, type TransferOptions } from "./progress.ts";

/** It is read twice, for its hash and to be sent, so that nothing is copied on this machine. */
export async function upload(connection: Connection, path: string, options: TransferOptions): Promise<Bundle> {
  const refuse = (error: unknown): never => {
    throw new InputError(`cannot upload ${path}: ${systemReason(error)}`);
  };
  const listing = await scan(path).catch(refuse);
  for (const { name, cause } of listing.unreadable) refuse(new Error(`${JSON.stringify(name)}: ${cause}`));
  if (listing.bytes > LIMITS.bundleBytes)
    refuse(new Error(`it is larger than the limit of ${formatSize(LIMITS.bundleBytes)}`));
  const bundle = await measure(pack(listing)).catch(refuse);
  const url = `/v1/uploads/${bundle.blob}`;
  if ((await connection.read<UploadStatus>(url)).stored) return bundle;
  // If it changes meanwhile, the server sees a whole request that has another hash, and says so.
  async function* source(): AsyncGenerator<Buffer> {
    try {
      yield* counted(pack(listing), bundle.bytes, options);
    } catch {
      return;
    }
  }
  return connection.put<Bundle>(url, source, bundle.bytes).catch((error) => {
    if (!(error instanceof RefusedError && error.code === "invalid")) throw error;
    throw new InputError(`cannot upload ${path}: it changed while it was being sent (${error.message})`);
  });
}

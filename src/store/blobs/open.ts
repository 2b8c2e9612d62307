import { resolve } from "node:path";
import { InputError } from "../../model/base/refusal.ts";
import type { Blobs } from "./blobs.ts";
import { openDirectoryBlobs } from "./directory.ts";

/** `location` is a directory, or s3://BUCKET/PREFIX with the usual AWS_* variables in `env`. S3 is not asked yet. */
export async function openBlobs(location: string, env: NodeJS.ProcessEnv = process.env): Promise<Blobs> {
  if (location.startsWith("s3://")) {
    const { openS3Blobs } = await import("./s3.ts");
    return openS3Blobs(location, env);
  }
  const scheme = /^([a-z][a-z0-9+.-]*):\/\//i.exec(location)?.[1];
  if (scheme) throw new InputError(`blobs cannot be kept at ${scheme}://…; give a directory or s3://BUCKET/PREFIX`);
  return await openDirectoryBlobs(resolve(location));
}

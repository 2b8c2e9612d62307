import { readFile, realpath } from "node:fs/promises";
import { StoreError } from "../store.ts";

const NETWORK_TYPES =
  /^(nfs4?|cifs|smb3|smbfs|afs|ceph|lustre|gpfs|beegfs|panfs|wekafs|fuse\.(sshfs|glusterfs|ceph-fuse|s3fs|gcsfuse|rclone|juicefs))$/;

/** The type of the file system that holds `path`, if it is a network one. `mounts` is in the form of /proc/mounts. */
export function networkFileSystemOf(path: string, mounts: string): string | undefined {
  let holder = { point: "", type: "" };
  for (const line of mounts.split("\n")) {
    const [, escaped, type] = line.split(" ");
    if (escaped === undefined || type === undefined) continue;
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    const holdsPath = point === "/" || `${path}/`.startsWith(`${point}/`);
    if (holdsPath && point.length >= holder.point.length) holder = { point, type };
  }
  return NETWORK_TYPES.test(holder.type) ? holder.type : undefined;
}

/** SQLite's log needs shared memory and locks that a network file system does not give. */
export async function refuseNetworkFileSystem(directory: string): Promise<void> {
  const mounts = await readFile("/proc/self/mounts", "utf8").catch(() => "");
  const type = networkFileSystemOf(await realpath(directory), mounts);
  if (type === undefined) return;
  throw new StoreError(
    "unusable",
    `${directory} is on a network file system (${type}), where SQLite can lose data; ` +
      "put the data directory (--data-dir, or BERTH_HOME) on a local disk, or use --database postgres://…",
  );
}

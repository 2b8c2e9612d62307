import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CreateBucketCommand } from "@aws-sdk/client-s3";
import { sha256 } from "../../src/platform/hash.ts";
import { openBlobs } from "../../src/store/blobs/open.ts";
import { Bucket } from "../../src/store/blobs/s3-client.ts";
import { freePort } from "./ports.ts";
import { until } from "./until.ts";

export const INSTALL_SEAWEEDFS = "micromamba install -c conda-forge seaweedfs";

// The SDK's chain reads this process's own variables, and must never reach a cloud's or a container's metadata.
process.env.AWS_EC2_METADATA_DISABLED = "true";
delete process.env.AWS_CONTAINER_CREDENTIALS_FULL_URI;
delete process.env.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI;

/** Other keys that work too, for tests of renewal. */
export const RENEWED_KEYS = { accessKey: "berth-renewed", secretKey: "berth-renewed-secret" };

const ACCESS_KEY = "berth-test";
const SECRET_KEY = "berth-test-secret";
const BUCKET = "berth";
const PARTS = ["master", "volume", "filer", "s3"];
const PORT_FLAGS = PARTS.flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);

export interface S3Server {
  /** An empty bucket, as `s3://NAME`. */
  bucket: string;
  /** The AWS_* variables that reach it. */
  env: Record<string, string>;
  /** Stops it for good and deletes its data. */
  stop(): Promise<void>;
}

function writeAccount(dir: string): string {
  const path = join(dir, "s3.json");
  const credentials = [{ accessKey: ACCESS_KEY, secretKey: SECRET_KEY }, RENEWED_KEYS];
  writeFileSync(path, JSON.stringify({ identities: [{ name: "berth", credentials, actions: ["Admin"] }] }));
  return path;
}

/** SeaweedFS (`weed`, on PATH), on loopback alone and without telemetry. */
export async function startS3(): Promise<S3Server> {
  const dir = mkdtempSync(join(tmpdir(), "berth-s3-"));
  const distinct = new Set<number>();
  while (distinct.size < PORT_FLAGS.length) distinct.add(await freePort());
  const ports = new Map([...distinct].map((port, n) => [PORT_FLAGS[n], port]));
  const args = [
    ...["server", `-dir=${dir}`, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
    ...["-master.volumeSizeLimitMB=64", "-master.electionTimeout=200ms", "-volume.max=256", "-volume.minFreeSpace=0"],
    ...["-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", `-s3.config=${writeAccount(dir)}`],
    ...[`-s3.localSocket=${join(dir, "s3.sock")}`, `-filer.localSocket=${join(dir, "filer.sock")}`],
    ...Array.from(ports, ([flag, port]) => `${flag}=${port}`),
  ];
  const child = spawn("weed", args, { cwd: dir, env: { PATH: process.env.PATH, HOME: dir }, stdio: "ignore" });
  const exited = once(child, "exit");
  const kill = (): void => void child.kill("SIGKILL");
  process.once("exit", kill);
  const stop = async (): Promise<void> => {
    kill();
    await exited;
    process.off("exit", kill);
    rmSync(dir, { recursive: true, force: true });
    // No flag moves these sockets.
    for (const part of PARTS)
      rmSync(`/tmp/seaweedfs-${part}-grpc-${ports.get(`-${part}.port.grpc`)}.sock`, { force: true });
  };
  const env = {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${ports.get("-s3.port")}`,
    AWS_ACCESS_KEY_ID: ACCESS_KEY,
    AWS_SECRET_ACCESS_KEY: SECRET_KEY,
    AWS_EC2_METADATA_DISABLED: "true",
  };
  try {
    const bucket = new Bucket(BUCKET, env, 30_000);
    const create = () =>
      bucket
        .call(({ requests }) => requests.send(new CreateBucketCommand({ Bucket: BUCKET })))
        .catch((error: Error) => error.message.includes("answered 409") || Promise.reject(error));
    await until(create, { what: "SeaweedFS" });
    // It takes one object at once, and no second until it has warmed up, some 15 s after its start.
    const blobs = await openBlobs(`s3://${BUCKET}/probe`, env);
    for (const probe of ["first", "second"]) {
      await until(() => blobs.put(sha256(probe), [Buffer.from(probe)]), { what: "SeaweedFS to take an object" });
      await blobs.remove(sha256(probe));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { bucket: `s3://${BUCKET}`, env, stop };
}

import { S3Client, type S3ClientConfig, type S3ServiceException } from "@aws-sdk/client-s3";
import { InputError } from "../../model/base/refusal.ts";
import { StoreError } from "../store.ts";
import { within } from "./deadline.ts";

const DEFAULT_REGION = "us-east-1";

/** While S3 refuses, credentials are looked up afresh this often at most, since a lookup may run a program. */
const RENEW_EVERY_MS = 1_000;

/** S3 refuses an expired token with 400, and other bad credentials with 403. */
const REFUSALS = [400, 401, 403];

/** Slow readers must not use up a pool of sockets. The timeout closes only those that are idle in the pool. */
const AGENT = { maxSockets: Number.POSITIVE_INFINITY, timeout: 5_000 };

export interface Clients {
  /** Gives up on a connection that is silent. */
  requests: S3Client;
  /** Gives up only until the answer begins. After that its reader sets the pace. */
  downloads: S3Client;
}

function statusOf(error: unknown): number | undefined {
  return (error as Partial<S3ServiceException>).$metadata?.httpStatusCode;
}

/** For `catch` after `Bucket.call`: a missing object gives undefined. A missing bucket stays an error. */
export function ifMissingObject(error: Error): undefined {
  if (!["NoSuchKey", "NotFound", "NoSuchUpload"].includes((error.cause as Error | undefined)?.name ?? "")) throw error;
  return undefined;
}

/** What `env` settles. The SDK finds the rest in its usual places. */
function settingsFrom(env: NodeJS.ProcessEnv): S3ClientConfig {
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  if (endpoint && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    throw new InputError("AWS_ENDPOINT_URL must be a URL like https://s3.example.org");
  }
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  const sessionToken = env.AWS_SESSION_TOKEN || undefined;
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION;
  let profilesRegion: Promise<string> | undefined;
  const findRegion = (): Promise<string> =>
    (profilesRegion ??= new S3Client().config.region().catch(() => DEFAULT_REGION));
  return {
    ...(endpoint && { endpoint, forcePathStyle: true }),
    // Keys in the environment go with nothing from a profile, which may be for another account or provider.
    ...(accessKeyId && secretAccessKey
      ? {
          credentials: { accessKeyId, secretAccessKey, sessionToken },
          region: region || DEFAULT_REGION,
          ignoreConfiguredEndpointUrls: true,
        }
      : { region: region || findRegion, ignoreCache: true }),
    // Many providers lack the newer checksums. The signature covers each body, and a read checks the blob's own hash.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
  };
}

/** The AWS SDK's clients for one bucket, with failures as `StoreError`s, and credentials that follow a refusal. */
export class Bucket {
  private readonly settings: S3ClientConfig;
  private readonly label: string;
  private clients: Clients;
  /** S3's clock less the monotonic one, as of its latest answer. */
  private clockOffsetMs = Date.now() - performance.now();
  private renewedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    readonly name: string,
    env: NodeJS.ProcessEnv,
    readonly idleTimeoutMs: number,
  ) {
    // Its notice about versions of Node would be the one line of the log that is not JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    this.settings = settingsFrom(env);
    const { endpoint } = this.settings;
    this.label = typeof endpoint === "string" ? `s3://${name} at ${new URL(endpoint).host}` : `s3://${name}`;
    this.clients = this.newClients();
  }

  /** The SDK retries what may pass. A refusal gets one more try here, with credentials that are looked up afresh. */
  async call<T>(request: (clients: Clients) => Promise<T>): Promise<T> {
    for (let isLast = false; ; isLast = true) {
      const { clients } = this;
      const secrets = await this.secretsOf(clients);
      try {
        return await request(clients);
      } catch (error) {
        if (REFUSALS.includes(statusOf(error) ?? 0)) this.renew(clients);
        if (isLast || this.clients === clients) throw this.failure(error as Error, secrets);
      }
    }
  }

  /** By S3's clock at both ends. */
  ageMs(since: Date | undefined): number {
    return since ? Math.max(0, performance.now() + this.clockOffsetMs - since.getTime()) : 0;
  }

  /** Its message reaches users and `/healthz`, and some providers quote what they were sent. */
  failure(error: Error, secrets: string[] = []): StoreError {
    if (error instanceof StoreError) return error;
    const said = error.message.split("\n")[0] || (error as NodeJS.ErrnoException).code || error.name;
    const reason = secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), said);
    const status = statusOf(error) ?? 0;
    if (status < 300) return new StoreError("unavailable", `${this.label} is unavailable: ${reason}`);
    const lasting = status < 500 && status !== 408 && status !== 429;
    const kind = status === 507 ? "full" : lasting ? "unusable" : "unavailable";
    const answer = `${status} (${error.name}): ${reason.replace(/\barn:\S+/g, "[hidden]")}`;
    return new StoreError(kind, `${this.label} answered ${answer}`, { cause: error });
  }

  /** The SDK's own error is left out, since it may quote the arguments and the output of a `credential_process`. */
  private async secretsOf(clients: Clients): Promise<string[]> {
    try {
      const lookup = clients.requests.config.credentials();
      const found = await within(this.idleTimeoutMs, lookup, () => new Error("no answer"));
      return [found.sessionToken, found.secretAccessKey, found.accessKeyId].filter((part): part is string => !!part);
    } catch {
      this.renew(clients);
      const remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or check the server's AWS profile or role";
      throw new StoreError("unusable", `no credentials could be had for ${this.label}; ${remedy}`);
    }
  }

  /** A client keeps credentials that state no expiry for ever, and only a new one reads their files again. */
  private renew(refused: Clients): void {
    if (this.clients !== refused || performance.now() - this.renewedAtMs < RENEW_EVERY_MS) return;
    this.renewedAtMs = performance.now();
    this.clients = this.newClients();
  }

  private newClients(): Clients {
    const handler = { httpAgent: AGENT, httpsAgent: AGENT, connectionTimeout: this.idleTimeoutMs };
    const requests = new S3Client({
      ...this.settings,
      requestHandler: { ...handler, socketTimeout: this.idleTimeoutMs },
    });
    requests.middlewareStack.add(
      (next) => async (args) => {
        const result = await next(args);
        const nowMs = Date.parse((result.response as { headers: { date?: string } }).headers.date ?? "");
        if (nowMs) this.clockOffsetMs = nowMs - performance.now();
        return result;
      },
      { step: "deserialize" },
    );
    const downloads = new S3Client({
      ...this.settings,
      credentials: requests.config.credentials,
      requestHandler: { ...handler, requestTimeout: this.idleTimeoutMs, throwOnRequestTimeout: true },
    });
    return { requests, downloads };
  }
}

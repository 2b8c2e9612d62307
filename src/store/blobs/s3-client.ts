import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import aws4 from "aws4";
import type { Hash } from "../../model/ids.ts";
import { InputError } from "../../model/refusal.ts";
import { StoreError } from "../store.ts";

/** For the answer to begin. After that the caller sets the pace. */
const SILENCE_MS = 30_000;

/** S3 answers 500 or 503 now and then in ordinary service, and expects another try. */
const RETRY_PAUSES_MS = [200, 1000];

export interface S3Request {
  method: "GET" | "HEAD" | "PUT" | "DELETE";
  /** Without one, the request is about the bucket. */
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: { open(): Readable; bytes: number; hash: Hash };
  /** Statuses other than success that are answers too. */
  accept?: number[];
}

function encode(part: string): string {
  return encodeURIComponent(part).replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The text of the first such element. S3's answers are flat enough to need no more of XML than this. */
export function xmlField(xml: string, name: string): string | undefined {
  const content = new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1];
  return content?.replace(/&(?:#(\d+)|(\w+));/g, (all, code, entity) =>
    code ? String.fromCodePoint(Number(code)) : (ENTITIES[entity] ?? all),
  );
}

/** Other providers' endpoints take the bucket in the path, as does AWS for a name that no certificate covers. */
function bucketUrl(bucket: string, region: string, env: NodeJS.ProcessEnv): URL {
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  if (!endpoint) {
    const host = `s3.${region}.amazonaws.com`;
    return new URL(bucket.includes(".") ? `https://${host}/${bucket}/` : `https://${bucket}.${host}/`);
  }
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint)) {
    throw new InputError("AWS_ENDPOINT_URL must be a URL like https://s3.example.org");
  }
  return new URL(`${endpoint.replace(/\/+$/, "")}/${bucket}/`);
}

/** Signed requests to one bucket. Credentials come from `env`, and are looked for nowhere else. */
export class S3Client {
  private readonly credentials: aws4.Credentials;
  private readonly region: string;
  private readonly base: URL;

  constructor(
    private readonly bucket: string,
    env: NodeJS.ProcessEnv,
  ) {
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
    if (!accessKeyId || !secretAccessKey) {
      throw new InputError(`s3://${bucket} needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`);
    }
    this.credentials = { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined };
    this.region = env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
    this.base = bucketUrl(bucket, this.region, env);
  }

  /** The caller consumes the answer's body. */
  async send(request: S3Request): Promise<IncomingMessage> {
    for (const pauseMs of RETRY_PAUSES_MS) {
      try {
        return await this.sendOnce(request);
      } catch (error) {
        if (!(error instanceof StoreError && error.kind === "unavailable")) throw error;
        await sleep(pauseMs);
      }
    }
    return await this.sendOnce(request);
  }

  private async sendOnce(request: S3Request): Promise<IncomingMessage> {
    const response = await this.exchange(request).catch((error) => this.unavailable(error));
    const status = response.statusCode ?? 0;
    if (status < 300 || request.accept?.includes(status)) return response;
    const body = await this.readText(response);
    const reason = xmlField(body, "Message") ?? xmlField(body, "Code") ?? response.statusMessage;
    const lasting = status < 500 && status !== 408 && status !== 429;
    const kind = status === 507 ? "full" : lasting ? "unusable" : "unavailable";
    throw new StoreError(kind, `s3://${this.bucket} at ${this.base.host} answered ${status}: ${reason}`);
  }

  async readText(response: IncomingMessage): Promise<string> {
    const timer = setTimeout(() => response.destroy(new Error("the answer stalled")), SILENCE_MS);
    return await text(response)
      .catch((error) => this.unavailable(error))
      .finally(() => clearTimeout(timer));
  }

  private unavailable(error: NodeJS.ErrnoException): never {
    const reason = error.message || error.code;
    throw new StoreError("unavailable", `s3://${this.bucket} at ${this.base.host} is unavailable: ${reason}`);
  }

  private exchange({ method, key = "", query = {}, headers, body }: S3Request): Promise<IncomingMessage> {
    const search = Object.entries(query).map(([name, value]) => `${name}=${encode(value)}`);
    const object = this.base.pathname + key.split("/").map(encode).join("/");
    const path = search.length > 0 ? `${object}?${search.join("&")}` : object;
    // A blob's name is the very hash that the signature needs, so S3 checks the bytes as well.
    const bodyHeaders = body && { "Content-Length": body.bytes, "X-Amz-Content-Sha256": body.hash };
    const signed = aws4.sign(
      {
        service: "s3",
        region: this.region,
        host: this.base.host,
        method,
        path,
        headers: { ...headers, ...bodyHeaders },
      },
      this.credentials,
    );
    return new Promise((resolve, reject) => {
      const transport = this.base.protocol === "https:" ? https : http;
      const request = transport.request(this.base, { method, path, headers: signed.headers, timeout: SILENCE_MS });
      const giveUp = (): void => void request.destroy(new Error(`no answer in ${SILENCE_MS / 1000} s`));
      request.on("timeout", giveUp).on("error", reject);
      request.on("response", (response) => {
        request.off("timeout", giveUp);
        resolve(response);
      });
      if (body) pipeline(body.open(), request, (error) => error && reject(error));
      else request.end();
    });
  }
}

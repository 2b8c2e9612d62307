import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import type { S3Server } from "./s3.ts";

export interface S3Proxy {
  /** The AWS_* variables that reach the bucket through it. */
  env: Record<string, string>;
  /** Refuses as S3 refuses expired keys: every request, or those signed with that access key. */
  expire(accessKey?: string): void;
  /** Takes requests and never answers. */
  stall(): void;
  /** Answers itself each request for which `handler` gives true. */
  intercept(handler: (request: IncomingMessage, response: ServerResponse) => boolean): void;
  /** Passes everything on again. */
  mend(): void;
  /** Breaks the connections that are open. */
  cut(): void;
  close(): Promise<void>;
}

export function answerAsS3(response: ServerResponse, status: number, code: string, message: string): void {
  response.req.resume().on("end", () => {
    response.writeHead(status, { "content-type": "application/xml" });
    response.end(`<?xml version="1.0"?><Error><Code>${code}</Code><Message>${message}</Message></Error>`);
  });
}

/** A loopback proxy in front of `s3`, which can be made to fail. */
export async function startS3Proxy(s3: S3Server): Promise<S3Proxy> {
  const port = new URL(s3.env.AWS_ENDPOINT_URL as string).port;
  let intercepts: Parameters<S3Proxy["intercept"]>[0] | undefined;
  const server = createServer((incoming, response) => {
    if (intercepts?.(incoming, response)) return;
    // The Host header goes on as it came, since the signature covers it.
    const { method, url: path, headers } = incoming;
    const onward = request({ host: "127.0.0.1", port, method, path, headers, agent: false }, (answer) => {
      pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers), () => {});
    });
    onward.on("error", () => response.destroy());
    pipeline(incoming, onward, () => {});
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const intercept = (handler: typeof intercepts): void => {
    intercepts = handler;
  };
  return {
    env: { ...s3.env, AWS_ENDPOINT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
    expire: (accessKey) =>
      intercept(({ headers }, response) => {
        const used = /Credential=([^/]+)/.exec(headers.authorization ?? "")?.[1];
        if (accessKey !== undefined && used !== accessKey) return false;
        answerAsS3(response, 400, "ExpiredToken", `The token for ${used} has expired.`);
        return true;
      }),
    stall: () => intercept(() => true),
    intercept,
    mend: () => intercept(undefined),
    cut: () => server.closeAllConnections(),
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

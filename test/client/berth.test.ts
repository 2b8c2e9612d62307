import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { Berth, InputError, UnreachableError } from "../../src/client/index.ts";
import { API_VERSION, API_VERSION_HEADER } from "../../src/model/wire/api-version.ts";

type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A server that misbehaves in a given way at each request in turn; the last way stays. */
async function scripted(...handlers: Handler[]) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    response.setHeader(API_VERSION_HEADER, API_VERSION);
    if (request.url === "/v1/me") return void response.end("{}");
    handlers[Math.min(requests.push(request), handlers.length) - 1]!(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

const patience = { unreachedMs: 60_000, unavailableMs: 60_000, lostReplyMs: 60_000, silenceMs: 60_000 };
const lines = (...frames: object[]) => frames.map((frame) => `${JSON.stringify(frame)}\n`).join("");
const output = (data: string) => ({ type: "output", data, cursor: `after-${data}` });
const job = { type: "job", job: { id: 7 } };

test("a long request whose reply is lost is sent again whole, under the same key", async () => {
  const { url, requests } = await scripted(
    (request) => request.socket.destroy(),
    async (request, response) => response.end(JSON.stringify({ job: JSON.parse(String(await buffer(request))) })),
  );
  const spec = { command: ["true"], items: Array.from({ length: 100_000 }, (_, n) => `ïtem ${n}`) };
  expect((await new Berth({ server: url, token: "t", patience }).submit(spec)).job).toEqual(spec);
  const [first, second] = requests.map((request) => request.headers["idempotency-key"]);
  expect(first).toMatch(/^[\w-]{36}$/);
  expect(second).toBe(first);
});

test("a follower resumes by id and cursor after a cut line, a failover and a silence", async () => {
  const { url, requests } = await scripted(
    (_, response) => response.end(`${lines(job, output("a"))}{"type":"outp`),
    (_, response) => response.end(lines(job, output("b"), { type: "error", error: { code: "unavailable" } })),
    (_, response) => response.write(lines(job, { type: "keepalive" }, output("c"))),
    (_, response) => response.end(lines(job, output("d"), { type: "end" })),
  );
  const berth = new Berth({ server: url, token: "t", patience: { ...patience, streamSilenceMs: 1_000 } });
  const seen: string[] = [];
  for await (const frame of berth.follow("a/name", { output: true }))
    if (frame.type === "output") seen.push(frame.data);
  expect(seen).toEqual(["a", "b", "c", "d"]);
  expect(requests.map((request) => request.url)).toEqual([
    "/v1/jobs/a%2Fname/follow?output=true",
    ...["a", "b", "c"].map((last) => `/v1/jobs/7/follow?output=true&cursor=after-${last}`),
  ]);
});

test("a follower of events resumes from where the stream began, although none has come", async () => {
  const { url, requests } = await scripted(
    (_, response) => response.end(lines({ type: "start", after: 41 })),
    (_, response) => response.write(lines({ type: "event", event: { seq: 42 } })),
  );
  expect((await new Berth({ server: url, token: "t", patience }).followEvents().next()).value).toEqual({ seq: 42 });
  expect(requests[1]!.url).toBe("/v1/events/follow?after=41");
});

test("a signal ends a wait", async () => {
  const stop = new AbortController();
  const { url } = await scripted((_, response) => response.write(lines(job), () => stop.abort(new Error("enough"))));
  await expect(new Berth({ server: url, token: "t" }).wait(7, { signal: stop.signal })).rejects.toThrow("enough");
});

test("a backup that is cut short fails", async () => {
  const { url } = await scripted((request, response) =>
    response.write(gzipSync("whole").subarray(0, 12), () => request.socket.end()),
  );
  const stream = await new Berth({ server: url, token: "t", patience }).backup();
  await expect(buffer(stream)).rejects.toBeInstanceOf(UnreachableError);
});

test("a backup that is no backup fails, however long it is", async () => {
  const { url } = await scripted((_, response) => response.end(Buffer.alloc(4_000_000, "x")));
  const stream = await new Berth({ server: url, token: "t", patience }).backup();
  await expect(buffer(stream)).rejects.toThrow("the backup is damaged, or is not a Berth backup");
});

test("something that is not Berth is named as such", async () => {
  const { url } = await scripted((_, response) => response.writeHead(502).end("<html>"));
  const berth = new Berth({ server: url, token: "t", patience: { ...patience, unavailableMs: 0 } });
  await expect(berth.nodes()).rejects.toThrow(/HTTP 502 from something that is not a Berth server/);
});

test.each([
  ["localhost:7000", "t"],
  [" , ", "t"],
  ["http://127.0.0.1:1", "two\nlines"],
])("the server %j with the token %j is refused", (server, token) => {
  expect(() => new Berth({ server, token })).toThrow(InputError);
});

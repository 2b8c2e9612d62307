import { PassThrough } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ProxyLimiter } from "../../src/server/proxy/limiter.ts";

beforeEach(() => vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] }));
afterEach(() => vi.useRealTimers());

const MIB = 1024 * 1024;

/** A server's limiter, and a way to make a request whose body of so many MiB waits in memory. */
function serve(openFiles = 1_000_000) {
  const limiter = new ProxyLimiter(openFiles, { turn: async () => {}, charge() {} });
  return (user, mib = 0) => {
    const socket = Object.assign(new PassThrough(), { resetAndDestroy: () => socket.destroy() });
    const request = { socket, rawHeaders: [], readableLength: mib * MIB };
    const response = new PassThrough();
    return { socket, proxied: limiter.admit(user, { request, response }), end: () => response.emit("close") };
  };
}

const times = (count, make) => Array.from({ length: count }, make);
const open = (requests) => requests.filter(({ socket }) => !socket.destroyed).length;

test("a user has a sixteenth of the descriptors, and a quiet one gets in however many others flood", () => {
  const send = serve(1_600);
  const anns = times(100, () => send("ann"));
  expect(() => send("ann")).toThrow("100 requests to services are under way for ann");
  times(100, () => send("bob"));
  expect(() => times(100, () => send("cy"))).toThrow("67 requests");
  expect(() => times(100, () => send("dee"))).toThrow("16 requests");
  for (const { end } of anns) end();
  expect(() => times(80, () => send("ann"))).not.toThrow();
});

test("a request whose caller has left counts until its connection to the replica has been made", async () => {
  const send = serve(16);
  const { proxied, end } = send("ann");
  let connected = (_?: unknown) => {};
  const delivered = proxied.during(
    new Promise((resolve) => {
      connected = resolve;
    }),
  );
  end();
  expect(() => send("ann")).toThrow("under way for ann");
  connected();
  await delivered;
  expect(() => send("ann")).not.toThrow();
});

test("a user who fills memory is refused, and loses the heaviest of the requests that were let in", () => {
  const send = serve();
  const [light, heavy, bobs] = [times(10, () => send("ann")), times(100, () => send("ann", 1)), [send("bob", 2)]];
  vi.runOnlyPendingTimers();
  expect([open(light), open(heavy), open(heavy.slice(0, 60)), open(bobs)]).toEqual([10, 64, 60, 1]);
  expect(() => send("ann")).toThrow("wait to be read for ann");
  expect(() => send("bob")).not.toThrow();
});

test("when users together fill memory, those who hold least lose nothing", () => {
  const send = serve();
  const all = [60, 60, 60, 7].map((count, user) => times(count, () => send(`user${user}`, 1)));
  vi.runOnlyPendingTimers();
  expect(all.map(open)).toEqual([40, 40, 41, 7]);
});

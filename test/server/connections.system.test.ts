import { readFileSync } from "node:fs";
import { connect } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { Berth } from "../../src/client/index.ts";
import { range } from "../support/stories.ts";
import { until } from "../support/until.ts";
import { expectServed, head, sendAndHear } from "./floods.ts";
import { ownSandbox } from "./support.ts";

const OPEN_FILES = 512;

/** A server that has few descriptors, and two users. It speaks TLS on an address that it does not take for loopback. */
async function smallServer(host = "127.0.0.1") {
  const sandbox = ownSandbox();
  const command = [process.execPath, sandbox.program, "server", "--data-dir", "data", "--listen", `${host}:0`];
  const { seen } = sandbox.spawn("sh", ["-c", `ulimit -n ${OPEN_FILES} && exec "$@"`, "sh", ...command]);
  const read = (name: string) => readFileSync(sandbox.path("data", name), "utf8").trim();
  const url = (await until(() => JSON.parse(read("server.json")))).url.replace(/\[.*\]/, "127.0.0.1");
  const client = (token: string) => {
    const berth = new Berth({ server: url, token });
    onTestFinished(() => berth.close());
    return berth;
  };
  const admin = client(read("admin.token"));
  const tokenOf = async (name: string) => (await admin.addUser({ name })).token;
  const [heavy, quiet] = [await tokenOf("heavy"), await tokenOf("quiet")];
  /** On new connections. */
  const expectQuietServed = async () => {
    await expectServed(client(quiet), 3);
    expect(seen.stderr).not.toMatch(/EMFILE|could not accept/);
  };
  return { url, heavy, client, tokenOf, expectQuietServed };
}

test.each([
  ["say nothing", () => ""],
  ["never finish their headers", () => "GET /v1/me HTTP/1.1\r\n"],
  ["have no token and never finish their bodies", () => head("POST /v1/jobs", undefined, "content-length: 9\r\n")],
  ["stay open after an answer", (token: string) => head("GET /v1/me", token)],
  ["never finish their bodies", (token: string) => head("POST /v1/jobs", token, "content-length: 9\r\n")],
  [
    "never finish their uploads",
    (token: string) => head(`PUT /v1/uploads/${"0".repeat(64)}`, token, "content-length: 9\r\n"),
  ],
  ["follow events", (token: string) => head("GET /v1/events/follow", token)],
])("connections that %s cannot use up the server's descriptors", async (_, text) => {
  const { url, heavy, client, expectQuietServed } = await smallServer();
  const flood = range(1, 2 * OPEN_FILES).map(() => sendAndHear(url, text(heavy)));
  await until(() => flood.filter(({ socket }) => !socket.destroyed).length <= OPEN_FILES / 2);
  await expectQuietServed();
  for (const { socket } of flood) socket.destroy();
  await expectServed(client(heavy));
});

test("a user with too many streams is told so, and several such users leave room for a quiet one", async () => {
  const { url, tokenOf, expectQuietServed } = await smallServer();
  for (const name of ["a", "b", "c", "d", "e"]) {
    const follow = head("GET /v1/events/follow", await tokenOf(name));
    let last = "";
    while (!last.includes("503")) {
      const talk = sendAndHear(url, follow);
      last = await until(() => talk.heard);
    }
    expect(last).toMatch(new RegExp(`${name} has \\d+ requests and streams under way`));
  }
  await expectQuietServed();
});

test("over TLS too, and a stream that is open outlasts the flood", async () => {
  const { url, heavy, expectQuietServed } = await smallServer("[::ffff:127.0.0.1]");
  const open = (text: string) => {
    const to = { host: "127.0.0.1", port: Number(new URL(url).port), rejectUnauthorized: false };
    const socket = connect(to).on("error", () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(text);
    return socket.resume();
  };
  const stream = open(head("GET /v1/events/follow", heavy));
  await new Promise((resolve) => stream.once("data", resolve));
  const flood = range(1, OPEN_FILES).flatMap(() => [open(""), sendAndHear(url, "").socket]);
  await until(() => flood.filter(({ destroyed }) => !destroyed).length <= OPEN_FILES / 2);
  await expectQuietServed();
  expect(stream.destroyed).toBe(false);
});

test("requests that are sent ahead on one connection are answered in order, up to a number", async () => {
  const { url, heavy, expectQuietServed } = await smallServer();
  const asking = (count: number) =>
    range(1, count)
      .map((id) => head(`GET /v1/jobs/${id}`, heavy))
      .join("");
  const many = sendAndHear(url, asking(20_000));
  await until(() => many.socket.destroyed);
  const few = sendAndHear(url, asking(50));
  await until(() => few.heard.includes("no job 50;"));
  expect([...few.heard.matchAll(/no job (\d+)/g)].map(([, id]) => Number(id))).toEqual(range(1, 50));
  await expectQuietServed();
});

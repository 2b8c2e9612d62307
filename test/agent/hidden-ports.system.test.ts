import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needs, needsRoot } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { canRunAsNobody, TestNode } from "./test-node.ts";

/** With `hide`, it forbids its own account to trace it, as a program with file capabilities does. */
const teller = (port: number, hide: boolean) => `exec /usr/bin/python3 -uc '
import ctypes, socket
ctypes.CDLL(None).prctl(4, ${hide ? 0 : 1})
server = socket.create_server(("127.0.0.1", ${port}))
print("listening")
while True:
    with server.accept()[0] as client: client.send(b"${port}")'`;

const canRun = needsRoot("to run an agent as another account") && needs("python3", "apt install python3");

describe.runIf(canRun && canRunAsNobody())("ports under an agent without root", () => {
  const node = new TestNode({ asNobody: true });
  const { server } = node;
  beforeAll(() => node.start());
  afterAll(() => node.destroy());

  test("two tasks of the one account reach only their own", async () => {
    const port = await freePort();
    const [own, other] = [await server.startScript(teller(port, false)), await server.startScript("echo; sleep 1000")];
    expect((await server.tunnel(other.attempt, port)).error).toContain("is not one of this task's processes");
    expect(await text((await server.tunnel(own.attempt, port)).socket)).toBe(String(port));
  });

  test("a process that cannot be traced is believed for a replica's port alone", async () => {
    const [booked, other] = [await freePort(), await freePort()];
    const replica = await server.startScript(teller(booked, true), { port: booked });
    expect(await text((await server.tunnel(replica.attempt)).socket)).toBe(String(booked));
    const task = await server.startScript(teller(other, true));
    expect((await server.tunnel(task.attempt, other)).error).toContain("the node cannot tell whether");
  });
});

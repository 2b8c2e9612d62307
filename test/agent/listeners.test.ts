import { once } from "node:events";
import { fstatSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { listenersOn, listenersReachedAt, readTables } from "../../src/agent/os/listeners.ts";

test.each([
  ["the kernel", listenersOn],
  ["/proc", async (port: number) => (await readTables()).filter((listener) => listener.port === port)],
])("%s tells which listener a connection to the loopback would reach", async (_, read) => {
  // More than fit in one page of /proc.
  const hosts = Array.from({ length: 90 }, (_, index) => ["127.0.0.1", "0.0.0.0", "127.0.0.2"][index % 3]!);
  const servers = hosts.map((host) => createServer().listen(0, host));
  onTestFinished(() => {
    for (const server of servers) server.close();
  });
  await Promise.all(servers.map((server) => once(server, "listening")));
  const isReached = async (server) =>
    listenersReachedAt("127.0.0.1", await read((server.address() as AddressInfo).port)).some(
      ({ inode, uid }) => inode === fstatSync(server._handle.fd).ino && uid === process.getuid!(),
    );
  expect(await Promise.all(servers.map(isReached))).toEqual(hosts.map((host) => host !== "127.0.0.2"));
});

import { randomInt } from "node:crypto";
import { createServer } from "node:net";

/**
 * A free loopback port from below the range that the kernel hands out, so that no outgoing connection can take it
 * while its server is down for a restart, and below those that Berth gives to replicas.
 */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(10_000, 20_000);
    if (await isFree(port)) return port;
  }
  throw new Error("found no free port");
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().on("error", () => resolve(false));
    probe.listen(port, "127.0.0.1", () => probe.close(() => resolve(true)));
  });
}

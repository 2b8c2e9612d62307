import { randomInt } from "node:crypto";
import { createServer } from "node:net";

/** Below the range that the kernel hands out, so that no outgoing connection takes one, and below those of replicas. */
const FIRST_PORT = 10_000;
const BLOCKS = 10;
const BLOCK_PORTS = 1_000;

const block = Number(process.env.VITEST_POOL_ID ?? 0) % BLOCKS;
let turn = randomInt(BLOCK_PORTS);

/**
 * A free loopback port. It also looks free while its server starts or restarts, so each of the tests' workers has a
 * block of its own, and goes through that in order.
 */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < BLOCK_PORTS; tries++) {
    const port = FIRST_PORT + block * BLOCK_PORTS + (turn++ % BLOCK_PORTS);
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

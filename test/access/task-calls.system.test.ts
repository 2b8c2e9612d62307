import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { ownCluster } from "../server/support.ts";
import { openDoorway } from "./world.ts";

test("a task's call outlasts the repeated checks of the credential with which its node carries it", async () => {
  const cluster = await ownCluster({ agents: { real: { label: ["node=real"] } } });
  const { path: socketPath } = await openDoorway(cluster, cluster.admin, "admin");
  const [answer] = await once(get({ socketPath, path: "/v1/events/follow" }), "response");
  const types: string[] = [];
  for await (const line of createInterface(answer)) if (types.push(JSON.parse(line).type) === 3) break;
  answer.on("error", () => {}).destroy();
  expect(types).toEqual(["start", "keepalive", "keepalive"]);
});

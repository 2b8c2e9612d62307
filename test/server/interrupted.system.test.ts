import { once } from "node:events";
import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { MAX_REPLIES } from "../../src/server/api/replies.ts";
import { until } from "../support/until.ts";
import { useCluster } from "./support.ts";

const c = useCluster({ agents: { n1: {} } });
const BYTES = 30_000_000;

async function begin(path: string) {
  const request = get(`${c.server.url}/v1${path}`, { headers: { authorization: `Bearer ${c.server.token("admin")}` } });
  const [response] = await once(request, "response");
  return response;
}

test("downloads and backups that are broken off give their places back", async () => {
  const command = ["sh", "-c", `head -c ${BYTES} /dev/urandom > big`];
  const { job } = await c.admin.submit({ command, cwd: c.sandbox.dir, downloads: [{ name: "big", path: "big" }] });
  await c.admin.wait(job.id);
  const [{ id }] = (await c.admin.tasks(job.id))[0].attempts;
  const listing = String(await buffer(await begin(`/jobs/${job.id}/files`)));
  const file = `/jobs/${job.id}/files/${id}/${/[0-9a-f]{64}/.exec(listing)?.[0]}`;

  for (const path of [file, "/backup"]) {
    const granted = () =>
      until(async () => {
        const response = await begin(path);
        return response.statusCode === 200 ? response : void response.destroy();
      });
    for (let turn = 0; turn <= MAX_REPLIES.downloads; turn++) (await granted()).destroy();
    expect((await buffer(await granted())).length).toBeGreaterThan(BYTES);
  }
});

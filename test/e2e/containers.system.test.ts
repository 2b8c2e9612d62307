import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { ask, settled } from "../support/services.ts";
import { until } from "../support/until.ts";

const SERVICE = `
type: service
name: site
image: ${IMAGE}
working_dir: /www
env: ["WORD=\${{ secrets.word }}"]
commands:
  - echo "$WORD on $BERTH_NODE" > index.html
  - exec httpd -f -p "127.0.0.1:$BERTH_PORT"
port: auto
auth: false
probes: [{ type: http, url: /index.html }]
resources: { cpu: 1, memory: 64MB }
`;

describe.runIf(needsPodman())("a cluster in which one node has podman", () => {
  let podman: TestPodman;
  let c: TestCluster;
  beforeAll(async () => {
    podman = new TestPodman();
    c = new TestCluster();
    await c.start({ agents: { bare: {}, boxed: { env: podman.env } } });
  });
  afterAll(async () => {
    await c.destroy();
    podman.destroy();
  });

  test("runs a command in an image there, with its output and exit code", async () => {
    const outcome = await c.berth("run", "--image", IMAGE, "--", "sh", "-c", 'echo "$BERTH_NODE" /usr/*; exit 3');
    expect(outcome).toMatchObject({ code: 3, stdout: "boxed /usr/*\n" });
    expect(podman.containers()).toEqual([]);
  });

  test("serves a container with a secret through the proxy, also after an agent restart", async () => {
    await c.launch(["secret", "set", "word"], { input: "swordfish" }).done;
    expect(await c.berth("apply", "-f", c.sandbox.write("site.yaml", SERVICE))).toMatchObject({ code: 0 });
    await settled(c.admin, "site", 1);
    const page = async () => (await ask(`${c.server.url}/services/site/`)).text;
    expect(await page()).toBe("swordfish on boxed\n");
    const containers = podman.containers();
    expect(containers).toHaveLength(1);

    await c.agent("boxed").kill();
    await c.agent("boxed").start();
    await until(async () => (await page()) === "swordfish on boxed\n");
    expect(podman.containers()).toEqual(containers);
    expect(c.logs(1000)).not.toContain("swordfish");

    const { id } = await c.admin.job("site");
    await c.berth("cancel", "site");
    await until(async () => (await c.admin.job(id)).state === "cancelled");
    expect(podman.containers()).toEqual([]);
  });
});

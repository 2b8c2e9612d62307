import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Runtime } from "../../src/agent/launcher/containers/runtime.ts";
import { socketsInside } from "../../src/agent/launcher/containers/sockets.ts";
import { NodeSpawner } from "../../src/agent/launcher/processes/node-spawner.ts";
import { listenersOn } from "../../src/agent/os/listeners.ts";
import type { Berth } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";
import { needsRoot } from "../support/needs.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { freePort } from "../support/ports.ts";
import { ask, deploy } from "../support/services.ts";
import { until } from "../support/until.ts";
import { running, sh } from "./support.ts";

const NOT_ITS_OWN = /port \d+: the program that listens there is not one of this task's processes/;

/** Tells each visitor its name, and prints a line when it listens and for each visit. */
const teller = (name: string, port: number, host = "127.0.0.1") =>
  `${process.execPath} -e 'net.createServer((s) => { console.log("visit"); s.on("error", () => {}).end("${name}") })
    .listen(${port}, "${host}", () => console.log("listening"))'`;

const printed = async (c: TestCluster, job: number) => (await c.berth("logs", String(job))).stdout;
const fetchFrom = async (client: Berth, job: number, port: number) => text(await client.dial(job, port));

async function serving(c: TestCluster, script: string, client: Berth = c.admin) {
  const job = await running(client, { command: sh(script) });
  onTestFinished(async () => void (await client.cancel(job)));
  await until(async () => (await printed(c, job)).includes("listening"));
  return job;
}

describe.each([
  ["posix_spawn", {}],
  ["child_process", { BERTH_AGENT_SPAWNER: "child_process" }],
])("ports under %s", (_, env) => {
  const c = new TestCluster();
  beforeAll(() => c.start({ agents: { n1: { env } } }));
  afterAll(() => c.destroy());

  test.each(["127.0.0.1", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"])(
    "a listener on %s is reached through its own job alone",
    async (host) => {
      const port = await freePort();
      const first = await serving(c, teller("first", port, host));
      const second = await serving(c, `${teller("second", port, host)} || echo listening failed; sleep 1000`);
      await expect(c.admin.dial(second, port)).rejects.toThrow(NOT_ITS_OWN);
      expect(await fetchFrom(c.admin, first, port)).toBe("first");
      expect(await until(async () => /^.*visit.*$/s.exec(await printed(c, first))?.[0])).toBe("listening\nvisit\n");
    },
  );

  test("two jobs that have one port on the two loopbacks each get their own", async () => {
    const port = await freePort();
    const [four, six] = [await serving(c, teller("4", port)), await serving(c, teller("6", port, "::1"))];
    expect([await fetchFrom(c.admin, four, port), await fetchFrom(c.admin, six, port)]).toEqual(["4", "6"]);
  });

  test("a daemon that the task started and a further process are its own, and Berth's server is not", async () => {
    const [daemons, extraPort] = [await freePort(), await freePort()];
    const job = await serving(c, `(setsid ${teller("daemon", daemons)} &); sleep 1000`);
    const extra = await c.admin.exec(job, { command: sh(teller("extra", extraPort)) });
    await once(extra.stdout, "data");
    expect([await fetchFrom(c.admin, job, daemons), await fetchFrom(c.admin, job, extraPort)]).toEqual([
      "daemon",
      "extra",
    ]);
    await expect(c.admin.dial(job, c.server.port)).rejects.toThrow(NOT_ITS_OWN);
    extra.close();
  });

  test("a program that takes a replica's port gets neither its probes nor its requests", async () => {
    await deploy(c.admin, "web");
    const url = `${c.server.url}/services/web/`;
    const port = Number((await ask(`${url}unlisten`)).text);
    let visits = 0;
    const stranger = createServer((socket) => socket.end(`HTTP/1.0 200 OK\r\n\r\n${++visits}`));
    onTestFinished(() => void stranger.close());
    await once(stranger.listen(port, "127.0.0.1"), "listening");
    const answer = ask(url);
    await until(async () => (await c.berth("why", "web")).stdout.includes("not one of this task's processes"));
    await c.admin.cancel((await c.admin.job("web")).id);
    expect([(await answer).status, visits]).toEqual([404, 0]);
  });
});

describe.runIf(needsRoot("to run tasks under other accounts"))("ports of two accounts", () => {
  const c = new TestCluster();
  beforeAll(() => c.start({ agents: { n1: {} } }));
  afterAll(() => c.destroy());

  test("berth forward says whose port it is not", async () => {
    const [ann, bob] = [await c.addUser("ann", { unixUser: "nobody" }), await c.addUser("bob", { unixUser: "daemon" })];
    const port = await freePort();
    const [anns, bobs] = [await serving(c, teller("ann", port), ann), await running(bob)];
    expect(await fetchFrom(ann, anns, port)).toBe("ann");
    const forward = c.launch(["forward", String(bobs), `0:${port}`], { env: { BERTH_TOKEN: bob.token } });
    const [address] = await until(() => /127\.0\.0\.1:\d+/.exec(forward.seen.stdout));
    await expect(fetch(`http://${address}/`)).rejects.toThrow();
    await until(() => NOT_ITS_OWN.test(forward.seen.stderr));
  });
});

describe.runIf(needsPodman())("ports of containers", () => {
  const c = new TestCluster();
  let podman: TestPodman;
  beforeAll(() => {
    podman = new TestPodman();
    c.defer(() => podman.destroy());
    return c.start({ agents: { n1: { env: podman.env } } });
  });
  afterAll(() => c.destroy());

  test("a container's listeners are its own, and those of another container or of the node are not", async () => {
    const [port, extraPort] = [await freePort(), await freePort()];
    const inImage = { container: { image: IMAGE, user: "1234" } };
    const answer = (name, at) => `nc -ll -p ${at} -e echo ${name}`;
    const first = await running(c.admin, { command: sh(answer("first", port)), ...inImage });
    const second = await running(c.admin, inImage);
    expect(await until(() => fetchFrom(c.admin, first, port))).toBe("first\n");
    const extra = await c.admin.exec(second, { command: sh(answer("extra", extraPort)) });
    expect(await until(() => fetchFrom(c.admin, second, extraPort))).toBe("extra\n");
    for (const others of [port, c.server.port]) await expect(c.admin.dial(second, others)).rejects.toThrow(NOT_ITS_OWN);
    extra.close();
  });

  test("an agent that may not trace a container's processes sees their listeners from within", async () => {
    const port = await freePort();
    podman.run("run", "--detach", "--name=hidden", "--network=host", "--user=1234", IMAGE, "nc", "-l", "-p", `${port}`);
    const own = await until(async () => (await listenersOn(port))[0]);
    for (const [name, value] of Object.entries(podman.env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const runtime = new Runtime("podman", podman.dir, new NodeSpawner(process.pid));
    expect(await socketsInside(runtime, "hidden")).toEqual(new Set([own.inode]));
    expect(await socketsInside(runtime, "absent")).toBeUndefined();
  });
});

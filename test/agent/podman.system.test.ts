import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import type { Container } from "../../src/model/job/environment-spec.ts";
import { processesOf } from "../support/pids.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { until } from "../support/until.ts";
import { startRegistry } from "./registry.ts";
import type { TaskOptions } from "./scripted-server.ts";
import { TestNode, unstartable, variables } from "./test-node.ts";

const MIB = 1024 * 1024;
const NOBODY = { unixUser: "nobody" };

function inImage(container: Partial<Container> = {}, options: TaskOptions = {}): TaskOptions {
  return { cwd: null, container: { image: IMAGE, ...container }, ...options };
}

describe.runIf(needsPodman())("containers under podman", () => {
  let podman: TestPodman;
  let node: TestNode;
  const sh = (script: string, options = inImage()) => node.server.run(["sh", "-c", script], options);
  const pins = () =>
    readFileSync("/proc/self/mountinfo", "utf8")
      .split("\n")
      .filter((line) => line.includes(node.root));
  beforeAll(async () => {
    podman = new TestPodman();
    node = new TestNode({ env: podman.env });
    expect((await node.start()).info.runtime).toBe("podman");
  });
  afterAll(async () => {
    await node.destroy();
    podman.destroy();
  });

  it("runs a command in a scratch directory, and leaves nothing behind", async () => {
    const exit = await sh(
      "pwd; touch f; ls; df -k /dev/shm | grep -o 131072 | uniq; printf err >&2; exit 125",
      inImage({ shmSize: 128 * MIB }),
    );
    expect(exit).toMatchObject({ ending: "exited", exitCode: 125, out: "/berth/scratch\nf\n131072\n", err: "err" });
    expect([podman.containers(), readdirSync(`${node.dataDir}/containers`)]).toEqual([[], []]);
    await until(() => readdirSync(node.path("tmp")).length === 0);
  });

  it("passes variables as they are, and none of them to podman", async () => {
    const env = { A: " b=c \"'$x #", LINES: "a\nb", LD_PRELOAD: "/none.so", CONTAINERS_CONF: "/none\n" };
    const peers = ["10.0.0.1", "10.0.0.2"].map((address) => ({ node: address, address, gpus: 0 }));
    const secretEnv = { TOKEN: ["t-", { secret: "one" }], SSH_KEY: [{ secret: "two" }] };
    const task = { env, gang: { masterPort: 29500, peers }, secretEnv, secrets: { one: "1", two: "x\ny\n" } };
    const { out, err } = await sh('cat "$DSTACK_MPI_HOSTFILE" >&2; exec env -0', inImage({}, task));
    expect(err).toBe("10.0.0.1\n10.0.0.2\n");
    expect(variables(out)).toMatchObject({ ...env, TOKEN: "t-1", SSH_KEY: "x\ny\n", BERTH_JOB_ID: "7" });
    expect(variables(out)).toMatchObject({ MASTER_ADDR: "10.0.0.1", DSTACK_NODES_IPS: "10.0.0.1\n10.0.0.2" });
  });

  it("runs the image's own command in the image's directory, or another entrypoint", async () => {
    const image = "localhost/own";
    podman.import(image, 'ENTRYPOINT ["/bin/sh","-c","echo $0 $PWD"]', 'CMD ["own"]', "WORKDIR /bin");
    const out = async (command: string[], container: Partial<Container>) =>
      (await node.server.run(command, inImage({ image, ...container }))).out;
    expect(await out([], {})).toBe("own /bin\n");
    expect(await out(["--privileged"], { workingDir: "/not/there" })).toBe("--privileged /not/there\n");
    expect(await out(["id", "-u"], { entrypoint: [], user: "1234" })).toBe("1234\n");
  });

  it("mounts the job's directory, paths of the node and the submitter's volumes", async () => {
    const cwd = node.path("a dir,x=y");
    mkdirSync(cwd);
    const volumes = [
      { source: node.path("made"), target: "/made" },
      { source: node.path("absent"), target: "/absent", optional: true },
      { source: "cache", target: "/cache" },
    ];
    const script = "ls /cache; touch here /made/f /cache/kept; test ! -e /absent";
    expect(await sh(script, inImage({ volumes }, { cwd }))).toMatchObject({ exitCode: 0, out: "" });
    expect([`${cwd}/here`, node.path("made/f")].map(existsSync)).toEqual([true, true]);
    expect((await sh(script, inImage({ volumes }))).out).toBe("kept\n");
    expect(await sh("ls /cache", inImage({ volumes }, { namesake: 7 }))).toMatchObject({ exitCode: 0, out: "" });
    expect(await sh("ls /cache; touch /cache/mine", inImage({ volumes: volumes.slice(2) }, NOBODY))).toMatchObject({
      exitCode: 0,
      out: "",
    });
  });

  it("says why a container cannot start", async () => {
    const volume = (source: string, target = "/v") => inImage({ volumes: [{ source, target }] });
    expect(await sh("true", inImage({ user: "zork" }))).toMatchObject(unstartable("unable to find user zork"));
    expect(await sh("true", volume("../up"))).toMatchObject(unstartable("nor a volume's name"));
    expect(await sh("true", volume("cache", "/v:U"))).toMatchObject(unstartable("colon"));
    const pem = { secretEnv: { LD_PRELOAD: [{ secret: "pem" }] }, secrets: { pem: "a\nb" } };
    expect(await sh("true", inImage({}, pem))).toMatchObject(unstartable("LD_PRELOAD holds a secret of several lines"));
    expect(podman.containers()).toEqual([]);
  });

  it("holds a container to its memory", async () => {
    const exit = await node.server.run(["tail", "/dev/zero"], inImage({}, { memoryLimitBytes: 20 * MIB }));
    expect(exit).toMatchObject({ ending: "memory", message: expect.stringContaining("--memory") });
  });

  it("stops a container politely, by force, and before it has started", async () => {
    const { server } = node;
    const polite = await server.startScript("echo ready; exec sleep 1000", inImage());
    server.order({ type: "stop", attempt: polite.attempt, graceMs: 600_000 });
    expect(await server.exit(polite.attempt)).toMatchObject({ ending: "stopped", exitCode: 143 });
    const deaf = await server.startScript("trap '' TERM; echo ready; sleep 1000", inImage());
    server.order({ type: "stop", attempt: deaf.attempt, graceMs: 50 });
    expect(await server.exit(deaf.attempt)).toMatchObject({ ending: "stopped", exitCode: 137 });
    expect(await sh("sleep 1000", inImage({}, { timeLimitMs: 1 }))).toMatchObject({ ending: "timeout", exitCode: 143 });
    expect(podman.containers()).toEqual([]);
  });

  it("gives an ordinary account no rights that it lacks on the node", async () => {
    const [open, closed, roots] = [node.path("open"), node.path("closed"), node.path("roots")];
    mkdirSync(`${closed}/inner`, { recursive: true, mode: 0o700 });
    mkdirSync(roots);
    writeFileSync(`${roots}/file`, "for all\n");
    symlinkSync(`${closed}/inner`, node.path("link"));
    const volume = (source: string) => inImage({ volumes: [{ source, target: "/v" }] }, NOBODY);
    const script = "touch /v/f f; id -u; grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status";
    expect((await sh(script, volume(open))).out).toMatch(/^65534\nCapBnd:\s+0+\nNoNewPrivs:\s+1\n$/);
    expect(statSync(`${open}/f`).uid).toBe(65534);
    expect((await sh("cat /v", volume(`${roots}/file`))).out).toBe("for all\n");
    expect(await sh("true", volume(node.path("link")))).toMatchObject(unstartable("permission denied"));
    expect(await sh("true", inImage({ privileged: true }, NOBODY))).toMatchObject(unstartable("cannot be privileged"));
    expect(await sh("true", inImage({ user: "root" }, NOBODY))).toMatchObject(unstartable('cannot run as "root"'));

    const nested = [
      { source: roots, target: "/v" },
      { source: open, target: "/v/made-by-root" },
    ];
    expect(await sh("true", inImage({ volumes: nested }, NOBODY))).toMatchObject(unstartable("read-only"));
    expect([readdirSync(roots), pins()]).toEqual([["file"], []]);
  });

  it("pulls with a login that shows nowhere, and stops in mid-pull", async () => {
    const registry = await startRegistry(podman.layer, "me:hunter2");
    onTestFinished(registry.close);
    podman.allowPlainHttp(registry.host);
    const registryAuth = { username: ["me"], password: [{ secret: "pw" }] };
    const pulled = (name: string, pw: string | null) =>
      inImage({ image: `${registry.host}/${name}`, registryAuth }, { secrets: { pw } });
    expect(await sh("echo hi", pulled("app", "hunter2"))).toMatchObject({ exitCode: 0, out: "hi\n" });
    expect(await sh("true", pulled("app", "wrong"))).toMatchObject(unstartable("wrong login"));
    expect(await sh("true", pulled("app", null))).toMatchObject(unstartable("the secret pw is not set"));

    const attempt = node.server.start(["true"], pulled("stalled", "hunter2"));
    await until(() => registry.seen.stalled);
    const commands = processesOf(node.root).map(({ command }) => command);
    expect(commands.join()).toContain("podman pull");
    expect(commands.join()).not.toContain("hunter2");
    node.server.order({ type: "stop", attempt, graceMs: 600_000 });
    expect(await node.server.exit(attempt)).toMatchObject({ ending: "stopped" });
    expect(readdirSync(`${node.dataDir}/containers`)).toEqual([]);
  });

  it("finds a container again after an agent restart", async () => {
    const script = "echo before; until [ -e gate ]; do sleep 0.05; done; echo after; exit 4";
    const { attempt } = await node.server.startScript(script, inImage({}, { cwd: node.root }));
    await node.stopAgent("SIGKILL");
    expect((await node.start()).started).toMatchObject([{ attempt }]);
    writeFileSync(node.path("gate"), "");
    expect(await node.server.exit(attempt)).toMatchObject({ ending: "exited", exitCode: 4, out: "before\nafter\n" });
  });

  it("removes a dead launcher's container and mounts before it reports the loss", async () => {
    const task = inImage({}, { ...NOBODY, cwd: node.root });
    const { attempt } = await node.server.startScript("echo ready; exec sleep 1000", task);
    const sleepers = () => processesOf(node.root).filter(({ command }) => command.startsWith("sleep 1000"));
    await until(() => sleepers().length === 1);
    expect(pins()).not.toEqual([]);
    await node.killLauncher();
    expect(await node.server.exit(attempt)).toMatchObject({ ending: "lost" });
    expect([podman.containers(), sleepers(), pins()]).toEqual([[], [], []]);
  });
});

import { execFileSync, execSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Berth, JobSpec } from "../../src/client/index.ts";
import { bash, lines, scratchDirectories, smallDisk } from "../results/support.ts";
import { TestCluster } from "../support/cluster.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";
import { attemptsOf, expectClearError, expectIdle, outcome, outputOf, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

describe.runIf(needsPodman())("files and output of containers under podman", () => {
  let podman: TestPodman;
  let c: TestCluster;
  let nobody: Berth;
  beforeAll(async () => {
    podman = new TestPodman();
    c = new TestCluster();
    c.defer(() => podman.destroy());
    await c.start({ agents: { n1: { env: podman.env } } });
    nobody = await c.addUser("ada", { unixUser: "nobody" });
  });
  afterAll(() => c.destroy());

  const read = (path: string) => readFileSync(c.sandbox.path(path), "utf8");
  function directory(name: string, mode = 0o777): string {
    mkdirSync(c.sandbox.path(name), { recursive: true });
    chmodSync(c.sandbox.path(name), mode);
    return c.sandbox.path(name);
  }
  const inImage = (script: string, container = {}, more: JobSpec = {}): JobSpec => ({
    command: ["sh", "-ec", script],
    container: { image: IMAGE, ...container },
    ...more,
  });
  async function run(client: Berth, spec: JobSpec) {
    const id = await submit(client, spec);
    await outcome(client, id);
    const { state, reason, message } = (await attemptsOf(client, id))[0]!;
    return { id, state, reason, message, ...(await outputOf(client, id)).get(0) };
  }
  const fetchFiles = (id: number, to: string) => c.berth("files", `${id}`, "--to", to);
  const SUCCEEDED = { state: "succeeded", message: null };

  test("a user other than root reads private uploads, which stay private in the node's own paths", async () => {
    writeFileSync(`${directory("private", 0o700)}/key`, "k", { mode: 0o600 });
    const bundle = await c.admin.upload(c.sandbox.path("private"));
    const places = ["in", "/tmp/in", "/loose/in", "/named/in"];
    const uploads = [...places, "/host/in"].map((path) => ({ ...bundle, path }));
    const volumes = [
      { source: "keys", target: "/named" },
      { source: directory("host"), target: "/host" },
    ];
    const script = `id -u; cat ${places.map((place) => `${place}/key`).join(" ")}; stat -c ' %a' in/key`;
    const as = (container: object) => run(c.admin, inImage(script, { volumes, ...container }, { uploads }));
    podman.import("localhost/own-user", "USER 1234");
    expect(await as({ user: "1000" })).toMatchObject({ ...SUCCEEDED, stdout: "1000\nkkkk 644\n" });
    expect(await as({ image: "localhost/own-user" })).toMatchObject({ ...SUCCEEDED, stdout: "1234\nkkkk 644\n" });
    expect(["host/in", "host/in/key"].map((path) => statSync(c.sandbox.path(path)).mode & 0o777)).toEqual([
      0o700, 0o600,
    ]);
    // Root needs no help, and ssh refuses a key that others can read.
    expect(await as({ image: "localhost/own-user", user: "0:0" })).toMatchObject({ stdout: "0\nkkkk 600\n" });
  });

  test.each([
    ["the image", "/loose/out", true],
    ["the scratch directory", "/berth/scratch/out", false],
    ["/tmp", "/tmp/out", false],
  ])("a download from %s has the volumes that are mounted inside it", async (_, out, isRoot) => {
    const name = out.split("/")[1]!;
    const mounted = [
      { source: directory(`${name}-volume`), target: `${out}/a/host` },
      { source: name, target: `${out}/a/host/named` },
    ];
    const script = `cd ${out}; printf t > top; printf h > a/host/h; printf n > a/host/named/n`;
    const uploads = [{ path: `${out}/a/given`, text: "g" }];
    const spec = inImage(script, { volumes: mounted }, { uploads, downloads: [{ path: out, name: "out" }] });
    const ran = await run(isRoot ? c.admin : nobody, spec);
    expect(ran).toMatchObject(SUCCEEDED);
    expect((await fetchFiles(ran.id, name)).code).toBe(0);
    const files = ["top", "a/given", "a/host/h", "a/host/named/n"].map((file) => read(`${name}/out/${file}`));
    expect(files).toEqual(["t", "g", "h", "n"]);
  });

  test("if the launcher dies, a download's own part is kept, and the volume inside it is named", async () => {
    const volumes = [{ source: directory("orphaned"), target: "/berth/scratch/out/host" }];
    const script = "printf t > out/top; printf h > out/host/h; sleep 1000";
    const job = await submit(c.admin, inImage(script, { volumes }, { downloads: [{ path: "out" }] }));
    await until(() => existsSync(c.sandbox.path("orphaned/h")));
    await c.admin.suspend(job);
    await c.agent("n1").killLauncher();
    const lost = await until(async () =>
      (await attemptsOf(c.admin, job))[0]!.missing.find(({ state }) => state === "lost"),
    );
    expect(lost.cause).toContain(`whatever it had written is at "${c.sandbox.path("orphaned")}"`);
    await c.admin.cancel(job);
    await outcome(c.admin, job);
    expectClearError(await fetchFiles(job, "own-part"), 125, /its launcher died/);
    expect(read("own-part/out/top")).toBe("t");
  });

  test("a verified task has one umask, whatever a node's podman would give it", async () => {
    const conf = readFileSync(podman.env.CONTAINERS_CONF, "utf8").replace("[containers]", '$&\numask = "0077"');
    await c.addAgent("n2", { env: { ...podman.env, CONTAINERS_CONF: c.sandbox.write("private.conf", conf) } });
    expect(await run(c.admin, inImage("umask", {}, { on: { hostname: "n2" } }))).toMatchObject({ stdout: "0077\n" });
    expect(await run(c.admin, inImage("umask", {}, { verify: 2 }))).toMatchObject({ stdout: "0022\n" });
    await c.admin.drainNode("n2");
  });

  test.for(["root", "nobody"])("large downloads of %s come from every kind of place", async (user) => {
    const [cwd, host] = [directory(`${user}/cwd`), directory(`${user}/host`)];
    const volumes = [
      { source: "results", target: "/named" },
      { source: host, target: "/host" },
    ];
    const paths = ["here", "/berth/scratch/out", "/tmp/out", "/named/out", "/host/out"];
    if (user === "root") paths.push("/copied");
    const script = `for path in ${paths.join(" ")}; do mkdir $path; (echo $path; seq 900000) > $path/f; done`;
    const downloads = paths.map((path) => ({ path }));
    const job = await run(user === "root" ? c.admin : nobody, inImage(script, { volumes }, { cwd, downloads }));
    expect(job).toMatchObject(SUCCEEDED);
    expect(await fetchFiles(job.id, `${user}/back`)).toMatchObject({ code: 0 });
    const numbers = lines(900_000);
    expect(paths.filter((path) => read(`${user}/back/${path}/f`) !== `${path}\n${numbers}`)).toEqual([]);
    await until(() => scratchDirectories(c).length === 0);
  });

  test("an unreadable part stays on the node when the container is gone, and comes once it can be read", async () => {
    const volumes = [
      { source: "locked", target: "/named" },
      { source: directory("locked/host"), target: "/host" },
    ];
    const paths = ["out", "/tmp/out", "/named/out", "/host/out"];
    const fill = "mkdir $path; echo small > $path/loss; echo big > $path/model; chmod 0 $path/model";
    const script = `for path in ${paths.join(" ")}; do ${fill}; done`;
    const downloads = paths.map((path) => ({ path }));
    const job = await run(nobody, inImage(script, { volumes }, { downloads, retries: 1 }));
    expect([job, podman.containers()]).toMatchObject([{ state: "failed", reason: "incomplete" }, []]);
    expectClearError(await fetchFiles(job.id, "locked/early"), 125, /stays on node n1 at .*"model" cannot be read/);
    expect(paths.map((path) => read(`locked/early/${path}/loss`))).toEqual(paths.map(() => "small\n"));

    for (const { path } of (await nobody.files(job.id))[0]!.missing) chmodSync(`${path}/model`, 0o600);
    expect(await fetchFiles(job.id, "locked/late")).toMatchObject({ code: 0 });
    expect(paths.map((path) => read(`locked/late/${path}/model`))).toEqual(paths.map(() => "big\n"));
    await until(() => scratchDirectories(c).length === 0);
  });

  test("a confined container has the file systems below a volume, each with the account's rights", async () => {
    const top = directory("mounts", 0o755);
    const mount = (name: string, mode: number) => {
      const { path } = smallDisk(c, `mounts/${name}`, "1m");
      chmodSync(path, mode);
      writeFileSync(`${path}/data`, `${name}\n`);
    };
    mount("open disk", 0o777);
    mount("open disk/roots", 0o755);
    mount("covered", 0o777);
    mount("closed/hidden", 0o777);
    chmodSync(`${top}/closed`, 0o700);
    const volumes = [
      { source: top, target: "/v" },
      { source: "cover", target: "/v/covered" },
    ];
    const script = "cd /v; echo made > 'open disk/made'; cat */data */*/data; ! cat closed/hidden/data";
    const job = await run(nobody, inImage(script, { volumes }, { downloads: [{ path: "/v/open disk" }] }));
    expect(job).toMatchObject({ ...SUCCEEDED, stdout: "open disk\nopen disk/roots\n" });
    expect(await fetchFiles(job.id, "below")).toMatchObject({ code: 0 });
    expect(["made", "roots/data"].map((name) => read(`below/v/open disk/${name}`))).toEqual([
      "made\n",
      "open disk/roots\n",
    ]);

    const nested = [volumes[0], { source: "cover", target: "/v/open disk/roots/made-by-root" }];
    expect(await run(nobody, inImage("true", { volumes: nested }))).toMatchObject({
      reason: "unstartable",
      message: expect.stringContaining("read-only"),
    });
    expect(readdirSync(`${top}/open disk/roots`)).toEqual(["data"]);
  });

  test.runIf(existsSync("/dev/fuse"))("a file system that refuses the account does not look empty", async () => {
    const [top, point] = [directory("fuse"), directory("fuse/roots")];
    const mount = 'mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 none "$0" 3<>/dev/fuse';
    execFileSync("sh", ["-c", mount, point]);
    c.defer(() => execFileSync("umount", ["--lazy", point]));
    const job = await run(nobody, inImage("ls /v; ls /v/roots", { volumes: [{ source: top, target: "/v" }] }));
    expect(job).toMatchObject({ state: "failed", stdout: "roots\n", stderr: expect.stringContaining("denied") });
  });

  describe("with more output than an attempt keeps", () => {
    const GIB = 2 ** 30;
    const keptBytes = () => Number.parseInt(execSync(`du -sb '${c.agent("n1").dataDir}/output'`).toString(), 10);
    const lateReader = (gate: string, then: string) => `{ until [ -e ${gate} ]; do sleep 0.1; done; ${then}; }`;
    const FLOOD = "head -c 1200000000 /dev/zero";

    test("it waits for a slow reader, who gets every byte", async () => {
      const run = bash(c, `berth run --image ${IMAGE} -- sh -c '${FLOOD}; echo end' | ${lateReader("go", "cksum")}`);
      await until(() => keptBytes() >= GIB, { timeoutMs: 200_000 });
      const expected = execFileSync("sh", ["-c", `(${FLOOD}; echo end) | cksum`], { encoding: "utf8" });
      expect(await c.admin.jobs({ live: true })).toMatchObject([{ state: "running" }]);
      writeFileSync(c.sandbox.path("go"), "");
      expect(await run.done).toMatchObject({ code: 0, stdout: expected });
      await until(() => keptBytes() < GIB / 2);
    });

    test("it can be cancelled while it waits", async () => {
      const run = bash(c, `berth run --image ${IMAGE} -- cat /dev/zero | ${lateReader("leave", "true")}`);
      await until(() => keptBytes() >= GIB, { timeoutMs: 200_000 });
      const [job] = await c.admin.jobs({ live: true });
      await c.admin.cancel(job!.id);
      expect(await outcome(c.admin, job!.id)).toBe("cancelled");
      await expectIdle(c);
      expect(podman.containers()).toEqual([]);
      writeFileSync(c.sandbox.path("leave"), "");
      await run.done;
    });
  });
});

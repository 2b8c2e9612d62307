import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { Cgroups } from "../../src/agent/launcher/tasks/cgroups.ts";
import { detectCpus, detectGpus, detectMemoryBytes, detectRuntime, withGpuCount } from "../../src/agent/os/detect.ts";

const log = { info() {}, warn() {}, error() {} };

/** A directory with these files, in whose text ROOT stands for the directory. */
function tree(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), "detect-test-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text.replaceAll("ROOT", root), { mode: 0o755 });
  }
  return root;
}

const V2 = { cgroup: "0::/a/b\n", mountinfo: "30 1 0:26 / ROOT/fs rw shared:4 - cgroup2 cgroup2 rw\n" };

describe("CPUs and memory", () => {
  it("are the tightest of the cgroups above, under v2", () => {
    const limits = { "fs/a/memory.max": "1048576", "fs/a/b/memory.max": "max", "fs/a/b/cpu.max": "150000 100000" };
    const root = tree({ ...V2, ...limits, "fs/a/cpu.max": "max 100000" });
    expect([detectCpus(root), detectMemoryBytes(root)]).toEqual([Math.min(1.5, availableParallelism()), 1_048_576]);
  });

  it("are found under v1, in a container that sees only its own branch", () => {
    const root = tree({
      cgroup: "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n0::/\n",
      mountinfo:
        "1 0 0:1 /docker/x ROOT/m rw - cgroup cgroup rw,memory\n2 0 0:2 /docker/x ROOT/c rw - cgroup cgroup rw,cpu,cpuacct",
      "m/memory.limit_in_bytes": "2097152",
      "c/cpu.cfs_quota_us": "100000",
      "c/cpu.cfs_period_us": "100000",
    });
    expect([detectCpus(root), detectMemoryBytes(root)]).toEqual([1, 2_097_152]);
  });
});

describe("cgroup v2, on plain files", () => {
  const controllers = { "fs/a/b/cgroup.controllers": "cpu memory" };

  it("moves the daemons aside and writes a task's limits", () => {
    const root = tree({ ...V2, ...controllers, "fs/a/b/cgroup.procs": `${process.pid}\n` });
    const { name } = Cgroups.open(1, root)!.acquire({ memoryBytes: 4096, milliCpus: 2500 });
    const read = (path: string) => readFileSync(join(root, "fs/a/b", path), "utf8");
    expect(read("berth-agent/cgroup.procs")).toBe(String(process.pid));
    expect(["memory.max", "memory.swap.max", "cpu.weight"].map((file) => read(`${name}/${file}`))).toEqual([
      "4096",
      "0",
      "250",
    ]);
  });

  it("leaves alone a cgroup that other processes share", () => {
    const root = tree({ ...V2, ...controllers, "fs/a/b/cgroup.procs": `${process.pid}\n99999999\n` });
    expect(Cgroups.open(1, root)).toBeUndefined();
    expect(existsSync(join(root, "fs/a/b/berth-agent"))).toBe(false);
  });
});

describe("the container runtime", () => {
  const [works, broken] = ["#!/bin/sh\n", "#!/bin/sh\necho no engine >&2; exit 1"];
  const detect = (choice, programs: Record<string, string>) => detectRuntime(choice, { PATH: tree(programs) }, log);

  it("is the first that works", async () => {
    expect(await detect("auto", { podman: works, docker: works })).toBe("podman");
    expect(await detect("auto", { podman: broken, docker: works })).toBe("docker");
    expect(await detect("auto", { docker: broken })).toBeUndefined();
    expect(await detect("none", { podman: works })).toBeUndefined();
  });

  it("must work if it was named", async () => {
    await expect(detect("docker", { docker: broken })).rejects.toThrow(
      "--runtime docker does not work here: no engine",
    );
    await expect(detect("podman", { docker: works })).rejects.toThrow("not on the agent's PATH");
  });
});

describe("GPUs", () => {
  const TABLE = "0, GPU-aaaa, NVIDIA A100, 81920\n1, GPU-bbbb, NVIDIA A100, 81920\n2, GPU-cccc, Tesla T4, [N/A]";
  const detect = (env: object = {}, script = `echo '${TABLE}'`) =>
    detectGpus({ PATH: tree({ "nvidia-smi": `#!/bin/sh\n${script}` }), ...env }, log);

  it("come from nvidia-smi", async () => {
    expect((await detect()).slice(1)).toEqual([
      { id: "1", model: "NVIDIA A100", vendor: "nvidia", memoryBytes: 80 * 2 ** 30 },
      { id: "2", model: "Tesla T4", vendor: "nvidia", memoryBytes: null },
    ]);
    expect(await detect({}, "echo no driver; exit 9")).toEqual([]);
  });

  it.each([
    ["2,0", ["2", "0"]],
    ["GPU-bb,1", ["1"]],
    ["1,-1,0", ["1"]],
    ["", []],
  ])("are limited by CUDA_VISIBLE_DEVICES=%s", async (visible, ids) => {
    expect((await detect({ CUDA_VISIBLE_DEVICES: visible })).map(({ id }) => id)).toEqual(ids);
  });

  it("can be overridden, upwards too", async () => {
    const found = await detect({ CUDA_VISIBLE_DEVICES: "1" });
    expect(withGpuCount(found, 3).map(({ id }) => id)).toEqual(["1", "0", "2"]);
    expect(withGpuCount(found, 0)).toEqual([]);
  });
});

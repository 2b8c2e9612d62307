import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { needs, needsRoot } from "../support/needs.ts";
import { freePort } from "../support/ports.ts";
import { findProgram } from "../support/programs.ts";
import { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/until.ts";
import { type ControlPlane, needsKubernetes } from "./control-plane.ts";

export const IMAGE = "localhost/busybox:1";

const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));

export function needsKubelet(): boolean {
  const programs = ["containerd", "ctr", "runc", "busybox", "ip"];
  return (
    needsKubernetes("kubelet") &&
    needsRoot("to run a kubelet") &&
    programs.every((program) => needs(program, "apt install containerd runc busybox-static iproute2"))
  );
}

/** Pods get no network. This only gives the answer that containerd waits for. */
const NETWORK_PLUGIN = `#!/bin/sh
cat > /dev/null
echo '{"cniVersion": "0.3.1", "interfaces": [{"name": "eth0", "sandbox": "none"}],
  "ips": [{"version": "4", "interface": 0, "address": "198.51.100.2/32"}]}'
`;

/** The directory of this process's cgroup in each hierarchy. */
function ownCgroups(): string[] {
  const lines = (file: string) => readFileSync(`/proc/self/${file}`, "utf8").trim().split("\n");
  const mounts = lines("mounts").map((line) => line.split(" "));
  return lines("cgroup").flatMap((line) => {
    const [, controllers = "", path = ""] = line.split(":");
    const [, target] =
      mounts.find(([, , type, options = ""]) =>
        controllers ? type === "cgroup" && options.split(",").includes(controllers.split(",")[0]!) : type === "cgroup2",
      ) ?? [];
    return target ? join(target, path) : [];
  });
}

function removeCgroup(directory: string): void {
  if (!existsSync(directory)) return;
  for (const entry of readdirSync(directory, { withFileTypes: true }))
    if (entry.isDirectory()) removeCgroup(join(directory, entry.name));
  rmdirSync(directory);
}

/** A real kubelet and containerd, as the node `localhost`, in namespaces and cgroups that go with it. */
export class TestKubelet {
  private readonly sandbox = new Sandbox();
  private readonly cgroups = ownCgroups().map((own) => join(own, `berth-kubelet-${randomUUID()}`));

  async start(plane: ControlPlane): Promise<void> {
    const { sandbox } = this;
    const port = await freePort();
    this.writeImage();
    this.configureContainerd();
    this.configureKubelet(port);
    copyFileSync(plane.kubeconfig("kubelet", plane.adminToken), sandbox.path("kubeconfig"));
    for (const cgroup of this.cgroups) {
      mkdirSync(cgroup);
      // Under cgroups v1 a new cpuset is empty, and takes no process.
      for (const file of existsSync(join(cgroup, "cpuset.cpu_exclusive")) ? ["cpuset.cpus", "cpuset.mems"] : [])
        writeFileSync(join(cgroup, file), readFileSync(join(cgroup, "..", file)));
    }
    const [toApi, toKubelet] = [sandbox.path("api.sock"), sandbox.path("kubelet.sock")];
    sandbox.spawn(process.execPath, [here("relay.mjs"), toApi, `${plane.port}`, `${port}`, toKubelet]);
    const relay = [process.execPath, here("relay.mjs"), `${plane.port}`, toApi, toKubelet, `${port}`];
    const unshare =
      "unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc --propagation private";
    const enter = `for cgroup in $CGROUPS; do echo $$ > "$cgroup/cgroup.procs"; done; exec ${unshare} "$@"`;
    const env = { CGROUPS: this.cgroups.join(" ") };
    const { child, seen } = sandbox.spawn("sh", ["-ec", enter, "sh", "sh", here("kubelet.sh"), sandbox.dir, ...relay], {
      env,
    });
    const isReady = async () =>
      (await plane.call("GET", "/api/v1/nodes/localhost")).status.conditions.some(
        ({ type, status }) => type === "Ready" && status === "True",
      );
    await until(async () => child.exitCode !== null || (await isReady()), { what: "the kubelet to be ready" });
    if (child.exitCode !== null) throw new Error(`the kubelet ended as it started: ${seen.stderr}`);
  }

  logs(): string {
    const tail = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").slice(-5000) : "");
    return ["containerd.log", "kubelet.log"].map((name) => `--- ${name}\n${tail(this.sandbox.path(name))}`).join("\n");
  }

  async destroy(): Promise<void> {
    await this.sandbox.killAll();
    // A cgroup is busy until the kernel has finished with its last process.
    await until(() => this.cgroups.map(removeCgroup), { what: "the kubelet's cgroups to empty" });
    await this.sandbox.destroy();
  }

  /** In the format of `docker save`. Its own command sleeps, so it serves as the pods' sandbox too. */
  private writeImage(): void {
    const { sandbox } = this;
    mkdirSync(sandbox.path("files/bin"), { recursive: true });
    copyFileSync(findProgram("busybox")!, sandbox.path("files/bin/busybox"));
    for (const name of ["sh", "sleep", "seq", "id"]) symlinkSync("busybox", sandbox.path("files/bin", name));
    execFileSync("tar", ["-C", sandbox.path("files"), "-cf", sandbox.path("layer.tar"), "."]);
    const layer = createHash("sha256")
      .update(readFileSync(sandbox.path("layer.tar")))
      .digest("hex");
    const config = {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      config: { Env: ["PATH=/bin"], Cmd: ["sleep", "1000000"] },
      rootfs: { type: "layers", diff_ids: [`sha256:${layer}`] },
    };
    sandbox.write("config.json", JSON.stringify(config));
    sandbox.write(
      "manifest.json",
      JSON.stringify([{ Config: "config.json", RepoTags: [IMAGE], Layers: ["layer.tar"] }]),
    );
    execFileSync("tar", ["-cf", "images.tar", "manifest.json", "config.json", "layer.tar"], { cwd: sandbox.dir });
  }

  private configureContainerd(): void {
    const { sandbox } = this;
    for (const name of ["loopback", "none"]) chmodSync(sandbox.write(`cni/bin/${name}`, NETWORK_PLUGIN), 0o755);
    sandbox.write("cni/conf/none.conf", JSON.stringify({ cniVersion: "0.3.1", name: "none", type: "none" }));
    const lines = [
      "version = 2",
      `root = "${sandbox.path("containerd")}"`,
      'disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]',
      '[plugins."io.containerd.grpc.v1.cri"]',
      `sandbox_image = "${IMAGE}"`,
      "restrict_oom_score_adj = true",
      "disable_apparmor = true",
      'containerd.snapshotter = "native"',
      `cni = { bin_dir = "${sandbox.path("cni/bin")}", conf_dir = "${sandbox.path("cni/conf")}" }`,
    ];
    sandbox.write("containerd.toml", `${lines.join("\n")}\n`);
  }

  private configureKubelet(port: number): void {
    const config = {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      ...{ address: "127.0.0.1", port, healthzPort: 0, resolvConf: "" },
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
      volumePluginDir: this.sandbox.path("volume-plugins"),
      nodeStatusUpdateFrequency: "1s",
      ...{ containerLogMaxSize: "1Mi", containerLogMonitorInterval: "3s" },
      // It is to change nothing of the machine's, and to mind nothing about it.
      ...{ protectKernelDefaults: true, makeIPTablesUtilChains: false, failSwapOn: false, failCgroupV1: false },
      ...{ cgroupsPerQOS: false, enforceNodeAllocatable: [], localStorageCapacityIsolation: false },
      ...{ evictionHard: { "memory.available": "0%" }, imageGCHighThresholdPercent: 100 },
      featureGates: { KubeletInUserNamespace: true },
    };
    this.sandbox.write("kubelet.json", JSON.stringify(config));
  }
}

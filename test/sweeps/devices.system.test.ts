import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { nvidiaDevices } from "../../src/agent/launcher/tasks/gpu-fence.ts";
import { ownCgroup } from "../../src/agent/os/own-cgroups.ts";
import { TestNode } from "../agent/test-node.ts";
import { newSandbox } from "../cli/shared.ts";
import { IMAGE, needsPodman, TestPodman } from "../support/podman.ts";

const controller = ownCgroup("devices");

test("NVIDIA's devices are counted along the bus, leaving out those that this machine was not given", () => {
  const sandbox = newSandbox();
  for (const [bus, minor] of [
    ["0000:41:00.0", 0],
    ["0000:07:00.0", 2],
    ["0000:0a:00.0", 1],
  ])
    sandbox.write(`gpus/${bus}/information`, `GPU UUID: \t GPU-${minor}\nDevice Minor: \t ${minor}\n`);
  const [first, second] = ["nvidia2", "nvidia0"].map((name) => sandbox.write(name, ""));
  expect(nvidiaDevices(sandbox.path("gpus"), sandbox.dir)).toEqual([
    { path: first, uuid: "GPU-2" },
    { path: second, uuid: "GPU-0" },
  ]);
});

// Not a need of the tests: a machine with cgroup v2 alone has no such fence.
test.runIf(process.getuid?.() === 0 && controller?.version === 1)(
  "a root agent's task opens only its own GPUs",
  async () => {
    const env: Record<string, string> = {};
    const node = new TestNode({ env });
    onTestFinished(() => node.destroy());
    // The numbers of /dev/full and /dev/random, which any cgroup allows.
    const files = ["7", "8"].map((minor) => {
      execFileSync("mknod", ["-m", "666", node.path(`gpu-${minor}`), "c", "1", minor]);
      return node.path(`gpu-${minor}`);
    });
    env.BERTH_AGENT_GPU_DEVICES = files.join(",");
    await node.start();
    const script =
      'for file; do head -c1 "$file" > /dev/null && printf "open " || printf "shut "; done; printf "$CUDA_VISIBLE_DEVICES"';
    const seen = async (gpus: string[]) =>
      (await node.server.run(["sh", "-c", script, "sh", ...files], { gpus, unixUser: "nobody" })).out;
    expect([await seen([]), await seen(["1"]), await seen(["0", "1"])]).toEqual([
      "shut shut ",
      "shut open 0",
      "open open 0,1",
    ]);
  },
);

test.runIf(needsPodman())("a warning reaches a program behind a shell in a container", async () => {
  const podman = new TestPodman();
  const node = new TestNode({ env: podman.env });
  onTestFinished(() => node.destroy().then(() => podman.destroy()));
  await node.start();
  const inner = `trap "echo saved; exit 75" USR1; echo ready; while :; do sleep 0.05; done`;
  const warning = { signal: "SIGUSR1", leadMs: 600_000 };
  const { attempt } = await node.server.startScript(`sh -c '${inner}'; echo "left with $?"`, {
    cwd: null,
    container: { image: IMAGE },
    warning,
  });
  node.server.order({ type: "stop", attempt, graceMs: 0, warn: true });
  expect(await node.server.exit(attempt)).toMatchObject({
    ending: "stopped",
    exitCode: 0,
    out: "ready\nsaved\nleft with 75\n",
  });
});

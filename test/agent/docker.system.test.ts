import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { qualify } from "../../src/agent/launcher/containers/image.ts";
import { until } from "../support/until.ts";
import { TestNode, unstartable } from "./test-node.ts";

const ID = `sha256:${"1".repeat(64)}`;

/** Stands for Docker's command. It notes its arguments and the files that they name, and runs nothing. */
const STAND_IN = `#!/bin/sh
here=\${0%/*}
echo "$*" >> "$here/calls"
case $1 in
  image) test -e "$here/pulled" && echo "${ID}  " ;;
  --config=*) cat "\${1#*=}/config.json" > "$here/pulled" ;;
  create) cat variables > "$here/variables"; printf %s "$TLS_KEY" > "$here/key" ;;
  start) echo hello ;;
  container) cat "$here/state" ;;
  rm) test ! -e "$here/down" ;;
esac
`;

describe("containers under a stand-in for Docker", () => {
  const env = { BERTH_AGENT_RUNTIME: "docker", PATH: "" };
  const node = new TestNode({ env });
  const read = (name: string) => readFileSync(node.path(`bin/${name}`), "utf8");
  const write = (name: string, text: string) => writeFileSync(node.path(`bin/${name}`), text, { mode: 0o755 });
  const plain = { container: { image: "app" } };
  beforeAll(async () => {
    env.PATH = `${node.path("bin")}:${process.env.PATH}`;
    mkdirSync(node.path("bin"));
    write("docker", STAND_IN);
    await node.start();
  });
  beforeEach(() => {
    write("calls", "");
    write("pulled", "");
    write("state", "exited false 3\n");
  });
  afterAll(() => node.destroy());

  it("gives it every setting, and no secret among its arguments", async () => {
    const container = {
      image: "team/app:1",
      entrypoint: ["--help", "-v"],
      user: "app:staff",
      workingDir: "/app",
      privileged: true,
      shmSize: 1024,
      volumes: [{ source: node.root, target: "/data" }],
      registryAuth: { username: ["me"], password: [{ secret: "pw" }] },
    };
    const needs = { gpus: ["1", "0"], resources: { milliCpus: 2000, gpus: 2 }, memoryLimitBytes: 2 ** 30 };
    const secrets = {
      secretEnv: { PW: [{ secret: "pw" }], TLS_KEY: [{ secret: "pem" }] },
      secrets: { pw: "hunter2", pem: "a\nb" },
    };
    const exit = await node.server.run(["/:/host"], { container, ...needs, ...secrets });
    expect(exit).toMatchObject({ ending: "exited", exitCode: 3, out: "hello\n" });
    const calls = read("calls")
      .replaceAll(/\/\S+\/docker\.berth-[\w-]+/g, "PRIVATE")
      .replace(/\/\S+\/tmp\/berth-[\w-]+/, "FILES")
      .replaceAll(/berth-\w+-\d+/g, "NAME");
    expect(calls.trim().split("\n")).toEqual([
      "--config=PRIVATE/login pull --quiet -- docker.io/team/app:1",
      "image inspect --format={{.Id}} {{.Config.User}} {{.Config.WorkingDir}} -- docker.io/team/app:1",
      [
        "create --name=NAME --pull=never --log-driver=none --no-healthcheck --network=host --init",
        "--user=app:staff --privileged --memory=1073741824 --memory-swap=1073741824 --cpu-shares=2048 --shm-size=1024",
        `--gpus="device=1,0" --workdir=/app --volume=FILES/berth:/berth --volume=${node.root}:/data`,
        "--security-opt=label=disable --env-file=PRIVATE/variables --env=TLS_KEY",
        `--entrypoint=--help -- ${ID} -v /:/host`,
      ].join(" "),
      "start --attach NAME",
      "container inspect --format={{.State.Status}} {{.State.OOMKilled}} {{.State.ExitCode}} NAME",
      "rm --force --volumes NAME",
    ]);
    expect(JSON.parse(read("pulled"))).toEqual({
      auths: { "https://index.docker.io/v1/": { auth: btoa("me:hunter2") } },
    });
    expect([read("key"), read("variables")]).toEqual(["a\nb", expect.stringContaining("PW=hunter2\n")]);
  });

  it("numbers a container's GPUs from 0, and gives none that it did not book", async () => {
    await node.server.run(["true"], { ...plain, gpus: ["1"] });
    expect(read("variables")).toMatch(/CUDA_VISIBLE_DEVICES=0\n.*NVIDIA_VISIBLE_DEVICES=1\n/s);
    await node.server.run(["true"], { ...plain, env: { NVIDIA_VISIBLE_DEVICES: "all" } });
    expect(read("variables")).toContain("NVIDIA_VISIBLE_DEVICES=void\n");
  });

  it("takes the engine's word for how a container ended", async () => {
    write("state", "exited true 137\n");
    expect(await node.server.run(["true"], plain)).toMatchObject({ ending: "memory" });
    write("state", "running false 0\n");
    expect(await node.server.run(["true"], plain)).toMatchObject({ ending: "exited", exitCode: 1 });
    rmSync(node.path("bin/pulled"));
    expect(await node.server.run(["true"], plain)).toMatchObject(unstartable('cannot pull the image "app"'));
  });

  it("keeps an attempt's capacity until the engine has removed its container", async () => {
    write("down", "");
    const attempt = node.server.start(["true"], plain);
    await until(() => read("calls").match(/^rm /gm)!.length >= 3);
    expect(node.server.exits.has(attempt)).toBe(false);
    rmSync(node.path("bin/down"));
    expect(await node.server.exit(attempt)).toMatchObject({ exitCode: 3 });
  });
});

it.each([
  ["busybox:1", "docker.io/library/busybox:1"],
  ["team/app", "docker.io/team/app"],
  ["localhost/app", "localhost/app"],
  ["images.example.org/app", "images.example.org/app"],
  ["head:5000/app", "head:5000/app"],
])("takes the image %s for %s", (name, full) => {
  expect(qualify(name)).toBe(full);
});

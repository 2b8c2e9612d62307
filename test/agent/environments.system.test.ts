import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { needs } from "../support/needs.ts";
import { processesOf } from "../support/pids.ts";
import { IS_ROOT, TestNode, unstartable } from "./test-node.ts";

const env = { HOME: "" };
const node = new TestNode({ env });
const { server } = node;
beforeAll(() => {
  env.HOME = node.path("it's home");
  return node.start();
});
afterAll(() => node.destroy());

describe("secrets", () => {
  const secretEnv = { URL: ["db://me:", { secret: "pw" }, "@host"] };

  it("reach the task's variables, and no process list or file of the node's", async () => {
    const task = { secretEnv, secrets: { pw: "hunter2" }, env: { URL: "plain" }, unixUser: IS_ROOT ? "nobody" : null };
    const { attempt, line } = await server.startScript('echo "$URL" | tr a-z A-Z; sleep 1000', task);
    expect(line).toBe("DB://ME:HUNTER2@HOST");
    expect(
      processesOf(node.root)
        .map(({ command }) => command)
        .join(),
    ).not.toContain("hunter2");
    server.order({ type: "stop", attempt, graceMs: 0 });
    await server.exit(attempt);
    expect(readFileSync(`${node.dataDir}/journal`, "utf8")).toContain(`"attempt":${attempt}`);
    expect(spawnSync("grep", ["-rq", "hunter2", node.root]).status).toBe(1);
    expect(node.log).not.toContain("hunter2");
  });

  it("fail the task by name when one is missing", async () => {
    expect(await server.run(["true"], { secretEnv, secrets: { pw: null } })).toMatchObject(
      unstartable("berth secret set pw"),
    );
    expect(await server.run(["true"], { secretEnv, secrets: { pw: "a\0b" } })).toMatchObject(
      unstartable("pw holds a NUL"),
    );
  });
});

describe.runIf(needs("python3.12", "micromamba create -p DIR -c conda-forge python=3.12, and add DIR/bin to PATH"))(
  "Python 3.12",
  () => {
    const python = "3.12";
    const VERSION = "import sys; print(*sys.version_info[:2])";

    it("is python, python3 and pip, whatever the job's PATH has", async () => {
      const task = { python, env: { PATH: "/usr/bin:/bin", VERSION } };
      const { out } = await server.run(
        ["sh", "-c", 'python -c "$VERSION"; python3 -c "$VERSION"; pip --version'],
        task,
      );
      expect(out).toMatch(/^3 12\n3 12\npip .*\(python 3\.12\)\n$/);
      for (const _ of [1, 2]) expect((await server.run(["python3", "-c", VERSION], task)).out).toBe("3 12\n");
    });

    it("keeps a virtual environment that is on the job's PATH", async () => {
      const venv = node.path("venv");
      await server.run(["python", "-m", "venv", "--without-pip", venv], { python });
      const task = { python, env: { PATH: `${venv}/bin` } };
      expect((await server.run(["python", "-c", "import sys; print(sys.prefix)"], task)).out).toBe(`${venv}\n`);
    });
  },
);

describe("a Python that is not on PATH", () => {
  function install(bin: string, words: string) {
    mkdirSync(bin, { recursive: true });
    writeFileSync(`${bin}/python3.77`, `#!/bin/sh\necho ${words} "$@"`, { mode: 0o755 });
  }

  it("is taken from behind pyenv's shim", async () => {
    install(node.path("pyenv/shims"), "shim");
    install(node.path("pyenv/versions/3.77.1/bin"), "real");
    const task = { python: "3.77", env: { PATH: node.path("pyenv/shims") } };
    expect((await server.run(["python"], task)).out).toBe("real\n");
  });

  it("is the newest that uv has installed", async () => {
    for (const version of ["3.77.9", "3.77.10"]) {
      install(`${env.HOME}/.local/share/uv/python/cpython-${version}-linux-x86_64-gnu/bin`, version);
    }
    expect((await server.run(["pip", "list"], { python: "3.77" })).out).toBe("3.77.10 -m pip list\n");
  });

  it("fails the task at once, saying what to install", async () => {
    expect(await server.run(["true"], { python: "3.78" })).toMatchObject(unstartable("uv python install 3.78"));
  });
});

it("fails a container on a node without a runtime", async () => {
  expect(await server.run([], { container: { image: "app" } })).toMatchObject(unstartable("neither podman nor Docker"));
});

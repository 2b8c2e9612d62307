import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { needs, needsRoot } from "./needs.ts";
import { findProgram } from "./programs.ts";

export const IMAGE = "localhost/busybox";

export function needsPodman(): boolean {
  const install = "apt install podman runc catatonit busybox-static";
  return needsRoot("to run podman") && ["podman", "runc", "catatonit", "busybox"].every((each) => needs(each, install));
}

/** A podman with a store of its own, which holds IMAGE, and for which Docker Hub is blocked. */
export class TestPodman {
  /** Podman refuses a long path here, so it is not under TMPDIR. */
  readonly dir = mkdtempSync("/tmp/podman-");
  /** The image's files, as a tar archive. */
  readonly layer = join(this.dir, "layer.tar");
  /** For an agent. */
  readonly env = {
    BERTH_AGENT_RUNTIME: "podman",
    CONTAINERS_CONF: this.write("containers.conf", [
      "[containers]",
      'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]',
      "[engine]",
      // Crun refuses a machine with both versions of cgroups.
      'runtime = "runc"',
      'cgroup_manager = "cgroupfs"',
      'events_logger = "none"',
      'lock_type = "file"',
      `tmp_dir = "${this.dir}/tmp"`,
    ]),
    CONTAINERS_STORAGE_CONF: this.write("storage.conf", [
      "[storage]",
      'driver = "vfs"',
      `graphroot = "${this.dir}/graph"`,
      `runroot = "${this.dir}/run"`,
    ]),
    CONTAINERS_REGISTRIES_CONF: this.write("registries.conf", [
      "[[registry]]",
      'location = "docker.io"',
      "blocked = true",
    ]),
  };

  constructor() {
    const bin = join(this.dir, "files/bin");
    mkdirSync(bin, { recursive: true });
    copyFileSync(findProgram("busybox")!, join(bin, "busybox"));
    for (const name of String(execFileSync("busybox", ["--list"])).split("\n")) {
      if (name && name !== "busybox") symlinkSync("busybox", join(bin, name));
    }
    execFileSync("tar", ["-C", join(this.dir, "files"), "-cf", this.layer, "."]);
    this.import(IMAGE);
  }

  /** Each change is a line of a Dockerfile. */
  import(name: string, ...changes: string[]): void {
    this.run("import", "--quiet", ...changes.map((change) => `--change=${change}`), this.layer, name);
  }

  allowPlainHttp(registry: string): void {
    writeFileSync(this.env.CONTAINERS_REGISTRIES_CONF, `[[registry]]\nlocation = "${registry}"\ninsecure = true\n`, {
      flag: "a",
    });
  }

  run(...args: string[]): string {
    return execFileSync("podman", args, {
      env: { PATH: process.env.PATH, ...this.env },
      encoding: "utf8",
      cwd: this.dir,
    }).trim();
  }

  containers(): string[] {
    return this.run("ps", "--all", "--format={{.Names}}").split("\n").filter(Boolean);
  }

  destroy(): void {
    this.run("rm", "--all", "--force", "--time=0");
    rmSync(this.dir, { recursive: true, force: true });
  }

  private write(name: string, lines: string[]): string {
    writeFileSync(join(this.dir, name), `${lines.join("\n")}\n`);
    return join(this.dir, name);
  }
}

import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../../../model/base/host.ts";
import type { Container } from "../../../model/job/environment-spec.ts";
import { describeError } from "../../../platform/errors.ts";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { type DataDirectory, namePrefix } from "../../ipc/data-directory.ts";
import type { Spawner, SpawnWatcher } from "../processes/spawner.ts";
import { Unstartable } from "../processes/unstartable.ts";
import { ContainerRun } from "./container.ts";
import type { ContainerExit, MountContext } from "./mounts.ts";
import { Pins } from "./pins.ts";
import { Runtime, type RuntimeName } from "./runtime.ts";

const REMOVE_AGAIN_MS = { first: 100, most: 10_000 };

export interface ContainerJob
  extends Pick<MountContext, "launch" | "account" | "files" | "staging" | "stdio" | "exited"> {
  spec: Container;
  output: SpawnWatcher["output"];
}

/** A node's containers. Each has a directory, `RUNTIME.NAME`, from before it is created until it is gone. */
export class Containers {
  private readonly prefix: string;

  constructor(
    private readonly data: DataDirectory,
    private readonly spawner: Spawner,
    private readonly log: Log,
  ) {
    this.prefix = namePrefix(data.nodeKey());
  }

  /** `gone` settles once the container has been removed. */
  start({ spec, output, ...job }: ContainerJob): { running: ContainerRun; gone: Promise<ContainerExit> } {
    const { runtime: runtimeName, order, node } = job.launch;
    if (!runtimeName) throw new Unstartable(`node ${node} has neither podman nor Docker to run the image`);
    const name = `${this.prefix}${order.attempt}`;
    const runtime = this.runtimeFor(runtimeName, name);
    makeDirectorySync(runtime.directory, 0o700);
    const context = { ...job, volumes: this.data.volumes, pins: new Pins(name) };
    const running = new ContainerRun(runtime, name, spec, context, output);
    return { running, gone: running.run().finally(() => this.remove(runtime, name)) };
  }

  /** Call this after the processes of earlier launchers have been killed, so that none can create another container. */
  async removeLeftovers(): Promise<void> {
    for (const entry of existsSync(this.data.containers) ? readdirSync(this.data.containers) : []) {
      const [runtime, name] = entry.split(".");
      if (name && (runtime === "podman" || runtime === "docker"))
        await this.remove(this.runtimeFor(runtime, name), name);
    }
  }

  private runtimeFor(runtime: RuntimeName, name: string): Runtime {
    return new Runtime(runtime, join(this.data.containers, `${runtime}.${name}`), this.spawner);
  }

  /** A container may run on while its engine does not answer, so this tries for as long as there is a runtime. */
  private async remove(runtime: Runtime, name: string): Promise<void> {
    const args = ["rm", "--force", "--volumes", ...(runtime.name === "podman" ? ["--time=0"] : []), name];
    for (let pauseMs = REMOVE_AGAIN_MS.first; ; pauseMs = Math.min(pauseMs * 2, REMOVE_AGAIN_MS.most)) {
      const { exitCode, errorLine } = await runtime.call(args);
      if (exitCode === 0 || exitCode === 127 || /no such container/i.test(errorLine)) break;
      this.log.warn({ container: name, reason: errorLine }, "cannot remove a container yet");
      await sleep(pauseMs);
    }
    try {
      new Pins(name).release();
      rmSync(runtime.directory, { recursive: true, force: true });
    } catch (error) {
      this.log.warn({ container: name, reason: describeError(error) }, "cannot clear up after a container");
    }
  }
}

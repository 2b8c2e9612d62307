import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeDirectorySync } from "../../../platform/os/directories.ts";
import { namePrefix } from "../../ipc/data-directory.ts";
import { IS_ROOT } from "../../os/accounts.ts";
import { canMakeCgroups, ownCgroup, readControl, removeCgroups } from "../../os/own-cgroups.ts";

const NVIDIA_GPUS = "/proc/driver/nvidia/gpus";

export interface GpuDevice {
  path: string;
  uuid?: string | undefined;
}

/** By index. NVIDIA's tools count along the bus, which is often not the order of the device files. */
export function nvidiaDevices(driver = NVIDIA_GPUS, dev = "/dev"): GpuDevice[] {
  return (existsSync(driver) ? readdirSync(driver).sort() : []).flatMap((bus) => {
    const facts = readControl(join(driver, bus), "information");
    const path = join(dev, `nvidia${/^Device Minor:\s*(\d+)/m.exec(facts)?.[1]}`);
    return existsSync(path) ? { path, uuid: /^GPU UUID:\s*(\S+)/m.exec(facts)?.[1] } : [];
  });
}

/** The cgroup's name for a device file, by Linux's layout of a device number. */
function ruleFor({ path }: GpuDevice): string {
  const stats = statSync(path, { bigint: true });
  if (!stats.isCharacterDevice()) throw new Error(`${path} is not a GPU's device file; see BERTH_AGENT_GPU_DEVICES`);
  const { rdev } = stats;
  return `c ${(rdev >> 8n) & 0xfffn}:${(rdev & 0xffn) | ((rdev >> 12n) & 0xfff00n)} rwm`;
}

/** Keeps tasks from the GPUs that they were not given, with one cgroup for each set of GPUs that has been given. */
export class GpuFence {
  private readonly made = new Set<string>();

  /** Undefined where there are no GPUs, or no devices controller of cgroup v1 that this process may write to. */
  static open(nodeKey: number, named = process.env.BERTH_AGENT_GPU_DEVICES): GpuFence | undefined {
    if (!IS_ROOT || named === "none") return undefined;
    const devices = named ? named.split(",").map((path) => ({ path })) : nvidiaDevices();
    const place = devices.length > 0 ? ownCgroup("devices") : undefined;
    if (place?.version !== 1) return undefined;
    const prefix = `${namePrefix(nodeKey)}gpus-`;
    return canMakeCgroups(place.directory, prefix) ? new GpuFence(devices, place.directory, prefix) : undefined;
  }

  private constructor(
    private readonly devices: GpuDevice[],
    private readonly parent: string,
    private readonly prefix: string,
  ) {}

  /** The file through which a task with these GPUs joins. Undefined if one has no file of its own, as under MIG. */
  joinFile(gpus: string[]): string | undefined {
    const given = gpus.map((id) =>
      this.devices.findIndex(
        ({ uuid }, index) => id === String(index) || (id.startsWith("GPU-") && uuid?.startsWith(id)),
      ),
    );
    if (given.includes(-1)) return undefined;
    const directory = join(this.parent, `${this.prefix}${given.sort((a, b) => a - b).join("-") || "none"}`);
    if (!this.made.has(directory)) {
      const rules = this.devices.filter((_, index) => !given.includes(index)).map(ruleFor);
      makeDirectorySync(directory);
      for (const rule of rules) writeFileSync(join(directory, "devices.deny"), rule);
      this.made.add(directory);
    }
    return join(directory, "tasks");
  }

  /** Removes this node's empty cgroups, those of earlier launchers too. */
  removeAll(): void {
    this.made.clear();
    removeCgroups(this.parent, this.prefix);
  }
}

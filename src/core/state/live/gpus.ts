import type { GpuFilter } from "../../../model/job/definition.ts";
import type { Gpu } from "../../../model/node/node.ts";

function words(text: string): string[] {
  return text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
}

/** By whole words, spaced or not: `RTX4090` is a "GeForce RTX 4090", but `A10` is no "NVIDIA A100-SXM4-80GB". */
function isModel(actual: string, wanted: string): boolean {
  const parts = words(actual);
  const joined = words(wanted).join("");
  return parts.some((_, from) => parts.some((_, to) => to >= from && parts.slice(from, to + 1).join("") === joined));
}

export function passesFilter(gpu: Gpu, { models, memoryBytes, vendor }: GpuFilter): boolean {
  // A "24GB" card reports a little less than 24 GiB.
  if (memoryBytes !== null && (gpu.memoryBytes ?? 0) < memoryBytes * 0.92) return false;
  if (vendor !== null && gpu.vendor !== null && gpu.vendor.toLowerCase() !== vendor.toLowerCase()) return false;
  return models === null || models.some((model) => gpu.model !== null && isModel(gpu.model, model));
}

import { createRequire } from "node:module";
import type * as Koffi from "koffi";

export interface Libc {
  koffi: typeof Koffi;
  library: Koffi.LibraryHandle;
}

/** The C library that this process already runs on. Undefined where koffi has no prebuilt binary. */
export function loadLibc(): Libc | undefined {
  try {
    const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
    return { koffi, library: koffi.load(null) };
  } catch {
    return undefined;
  }
}

/** The same, for code that knows the numbers and layouts of 64-bit Linux on x86 and Arm. Undefined on any other system. */
export function loadLinuxLibc(): Libc | undefined {
  return process.platform === "linux" && ["x64", "arm64"].includes(process.arch) ? loadLibc() : undefined;
}

export type CFunctions<Prototypes> = Record<keyof Prototypes, (...args: unknown[]) => number>;

/** Throws if the library lacks one of them. */
export function bindFunctions<Prototypes extends Record<string, string>>(
  { library }: Libc,
  prototypes: Prototypes,
): CFunctions<Prototypes> {
  const bound = Object.entries(prototypes).map(([name, prototype]) => [name, library.func(prototype)]);
  return Object.fromEntries(bound);
}

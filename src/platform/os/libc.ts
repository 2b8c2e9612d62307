import { createRequire } from "node:module";
import type { Socket } from "node:net";
import type * as Koffi from "koffi";
import { orUndefined } from "../errors.ts";

export interface Libc {
  koffi: typeof Koffi;
  library: Koffi.LibraryHandle;
}

/** The C library that this process already runs on. Undefined where koffi has no prebuilt binary. */
export function loadLibc(): Libc | undefined {
  return orUndefined(() => {
    const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
    return { koffi, library: koffi.load(null) };
  });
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

/** Node has no public way to a socket's descriptor. One that is closed gives -1, which every system call refuses. */
export function fdOf(socket: Socket): number {
  return (socket as { _handle?: { fd?: number } })._handle?.fd ?? -1;
}

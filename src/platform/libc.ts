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

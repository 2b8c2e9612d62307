import { openSync } from "node:fs";
import { constants } from "node:os";
import { forSystem, hasRawBytes } from "../../../model/base/raw-text.ts";
import { orUndefined } from "../../../platform/errors.ts";
import { bindFunctions, type CFunctions, type Libc, loadLinuxLibc } from "../../../platform/os/libc.ts";
import { O_CLOEXEC } from "../../os/proc.ts";
import type { ProgramExit } from "./spawner.ts";

/** These numbers and layouts are those of 64-bit Linux on x86 and Arm, with glibc or musl. */
const O_NONBLOCK = 0o4000;
const F_SETFL = 4;
const WNOHANG = 1;
const RLIMIT_LOCKS = 10;
const PR_SET_CHILD_SUBREAPER = 36;
const POSIX_SPAWN_SETSIGDEF = 0x04;
const POSIX_SPAWN_SETSIGMASK = 0x08;
const POSIX_SPAWN_SETSID = 0x80;
const SIGSET_BYTES = 128;
const RUSAGE_WORDS = 18;
/** More than any C library's `posix_spawnattr_t` or `posix_spawn_file_actions_t`. */
const OPAQUE_BYTES = 1024;

const PROTOTYPES = {
  spawn: "int posix_spawn(void *, const char *, void *, void *, const char **, const char **)",
  initActions: "int posix_spawn_file_actions_init(void *)",
  destroyActions: "int posix_spawn_file_actions_destroy(void *)",
  addDup2: "int posix_spawn_file_actions_adddup2(void *, int, int)",
  addChdir: "int posix_spawn_file_actions_addchdir_np(void *, const char *)",
  initAttributes: "int posix_spawnattr_init(void *)",
  setFlags: "int posix_spawnattr_setflags(void *, short)",
  setMask: "int posix_spawnattr_setsigmask(void *, void *)",
  setDefaults: "int posix_spawnattr_setsigdefault(void *, void *)",
  pipe2: "int pipe2(void *, int)",
  fcntl: "int fcntl(int, int, long)",
  wait4: "int wait4(int, void *, int, void *)",
  prctl: "int prctl(int, long, long, long, long)",
  getrlimit: "int getrlimit(int, void *)",
  setrlimit: "int setrlimit(int, void *)",
} as const;

/** A failed system call. `code` is a name such as ENOENT, as in Node's own errors. */
function systemError(errno: number): Error {
  const code = Object.entries(constants.errno).find(([, number]) => number === errno)?.[0] ?? `error ${errno}`;
  return Object.assign(new Error(code), { code });
}

function cString(text: string): string | Uint8Array {
  return hasRawBytes(text) ? forSystem(`${text}\0`) : text;
}

function cStrings(texts: string[]): (string | Uint8Array | null)[] {
  return [...texts.map(cString), null];
}

/** The system calls that Node lacks. Making one turns this process into the reaper of its descendants' orphans. */
export class Syscalls {
  /** Whether `spawn` can pass on a mark. */
  readonly marks: boolean;

  private readonly c: CFunctions<typeof PROTOTYPES>;
  private readonly attributes = Buffer.alloc(OPAQUE_BYTES);
  private readonly actions = Buffer.alloc(OPAQUE_BYTES);
  private readonly ints = new Int32Array(new ArrayBuffer(8));
  private readonly usage = new BigInt64Array(new ArrayBuffer(RUSAGE_WORDS * 8));
  private readonly ownLimit = new BigUint64Array(new ArrayBuffer(16));
  private readonly markLimit = new BigUint64Array(new ArrayBuffer(16));
  private readonly devNull = openSync("/dev/null", "r");
  private ownPeakKib = 0;

  static load(): Syscalls | undefined {
    const libc = loadLinuxLibc();
    // The C library may be older than `posix_spawn_file_actions_addchdir_np`, or the kernel may have no subreapers.
    return libc && orUndefined(() => new Syscalls(libc));
  }

  private constructor(private readonly libc: Libc) {
    this.c = bindFunctions(libc, PROTOTYPES);
    const { c, attributes } = this;
    c.initAttributes(attributes);
    c.setMask(attributes, Buffer.alloc(SIGSET_BYTES));
    c.setDefaults(attributes, Buffer.alloc(SIGSET_BYTES, 0xff));
    const refusal = c.setFlags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    if (refusal !== 0) throw systemError(refusal);
    c.getrlimit(RLIMIT_LOCKS, this.ownLimit);
    this.markLimit.set(this.ownLimit);
    this.markLimit[0] = BigInt(Number.MAX_SAFE_INTEGER);
    this.marks = c.setrlimit(RLIMIT_LOCKS, this.markLimit) === 0 && c.setrlimit(RLIMIT_LOCKS, this.ownLimit) === 0;
    this.check(c.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
  }

  /** Only the reading end is non-blocking. */
  pipe(): { read: number; write: number } {
    this.check(this.c.pipe2(this.ints, O_CLOEXEC));
    const ends = { read: this.ints[0] as number, write: this.ints[1] as number };
    this.c.fcntl(ends.read, F_SETFL, O_NONBLOCK);
    return ends;
  }

  /** A stream without a descriptor reads as empty. */
  spawn(file: string, argv: string[], env: string[], cwd: string, stdio: (number | undefined)[], mark: number): number {
    const { c, actions } = this;
    c.initActions(actions);
    try {
      stdio.forEach((fd, target) => void c.addDup2(actions, fd ?? this.devNull, target));
      c.addChdir(actions, cwd);
      this.markLimit[0] = BigInt(mark);
      if (this.marks) c.setrlimit(RLIMIT_LOCKS, this.markLimit);
      const errno = c.spawn(this.ints, cString(file), actions, this.attributes, cStrings(argv), cStrings(env));
      if (errno !== 0) throw systemError(errno);
      return this.ints[0] as number;
    } finally {
      if (this.marks) c.setrlimit(RLIMIT_LOCKS, this.ownLimit);
      c.destroyActions(actions);
    }
  }

  /** Reaps one child that has exited, if there is any. */
  reap(): { pid: number; exit: ProgramExit } | undefined {
    const pid = this.c.wait4(-1, this.ints, WNOHANG, this.usage);
    if (pid <= 0) return undefined;
    const status = this.ints[0] as number;
    const signal = status & 0x7f;
    const word = (index: number): number => Number(this.usage[index]);
    const cpuMs = Math.round((word(0) + word(2)) * 1000 + (word(1) + word(3)) / 1000);
    const exitCode = signal === 0 ? (status >> 8) & 0xff : 128 + signal;
    return { pid, exit: { exitCode, cpuMs, peakMemoryBytes: this.peakBytes(word(4)) } };
  }

  /** A child's peak starts at that of the process that spawned it, so a figure below ours says nothing. */
  private peakBytes(peakKib: number): number | null {
    if (peakKib > this.ownPeakKib) this.ownPeakKib = process.resourceUsage().maxRSS;
    return peakKib > this.ownPeakKib ? peakKib * 1024 : null;
  }

  private check(result: number): void {
    if (result < 0) throw systemError(this.libc.koffi.errno());
  }
}

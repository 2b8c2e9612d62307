import { spawnSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TerminalSize } from "../../../model/job/session-spec.ts";
import { bindFunctions, fdOf, loadLinuxLibc } from "../../../platform/os/libc.ts";
import { O_CLOEXEC } from "../../os/proc.ts";
import { Unstartable } from "./unstartable.ts";

/** Pipes, terminals and the peers of sockets, which Node lacks. The numbers are those of Linux on x86 and Arm. */

const TIOCSWINSZ = 0x5414;
const SOL_SOCKET = 1;
const SO_PEERCRED = 17;

const PROTOTYPES = {
  pipe2: "int pipe2(void *, int)",
  unlockpt: "int unlockpt(int)",
  ptsname: "int ptsname_r(int, void *, size_t)",
  ioctl: "int ioctl(int, unsigned long, void *)",
  getsockopt: "int getsockopt(int, int, int, void *, void *)",
} as const;

const libc = loadLinuxLibc();
const c = libc && bindFunctions(libc, PROTOTYPES);

export const KNOWS_PEERS = c !== undefined;

export function openPipe(): { read: number; write: number } {
  if (!c) return openFifo();
  const ends = new Int32Array(new ArrayBuffer(8));
  if (c.pipe2(ends, O_CLOEXEC) < 0) throw new Unstartable("the node's launcher has too many open files");
  return { read: ends[0] as number, write: ends[1] as number };
}

function openFifo(): { read: number; write: number } {
  const directory = mkdtempSync(join(tmpdir(), "berth-pipe-"));
  const path = join(directory, "pipe");
  let both: number | undefined;
  try {
    spawnSync("mkfifo", [path]);
    // Opening one end waits for the other, unless somebody has both.
    both = openSync(path, "r+");
    return { read: openSync(path, "r"), write: openSync(path, constants.O_WRONLY) };
  } finally {
    if (both !== undefined) closeSync(both);
    rmSync(directory, { recursive: true });
  }
}

/** The master does not block. */
export function openTerminal(size: TerminalSize): { master: number; slave: number; path: string } {
  if (!c) throw new Unstartable("this node cannot make a terminal: that needs Linux, and the package koffi");
  const master = openSync("/dev/ptmx", constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK);
  try {
    const name = Buffer.alloc(64);
    c.unlockpt(master);
    c.ptsname(master, name, name.length);
    resizeTerminal(master, size);
    const path = name.toString("latin1", 0, name.indexOf(0));
    return { master, slave: openSync(path, constants.O_RDWR | constants.O_NOCTTY), path };
  } catch (error) {
    closeSync(master);
    throw error;
  }
}

export function resizeTerminal(master: number, { rows, columns }: TerminalSize): void {
  c?.ioctl(master, TIOCSWINSZ, Uint16Array.of(rows, columns, 0, 0));
}

/** Who made this connection to a Unix socket, by the kernel's word. */
export function peerOf(socket: Socket): { pid: number; uid: number } | undefined {
  const peer = new Uint32Array(new ArrayBuffer(12));
  if (c?.getsockopt(fdOf(socket), SOL_SOCKET, SO_PEERCRED, peer, Uint32Array.of(peer.byteLength)) !== 0)
    return undefined;
  return { pid: peer[0] as number, uid: peer[1] as number };
}

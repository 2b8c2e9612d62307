import { closeSync, readSync, writeSync } from "node:fs";
import { loadLinuxLibc } from "../../platform/os/libc.ts";

/** A listening TCP socket of this machine. */
export interface Listener {
  /** As /proc/net/tcp and tcp6 write it. */
  address: string;
  port: number;
  uid: number;
  inode: number;
}

/** These numbers and layouts are those of sock_diag(7) on Linux for x86 and Arm. */
const AF_NETLINK = 16;
const SOCK_DGRAM_CLOEXEC = 0o2000002;
const NETLINK_SOCK_DIAG = 4;
const SOCK_DIAG_BY_FAMILY = 20;
const NLMSG_DONE = 3;
const NLM_F_REQUEST_DUMP = 0x301;
const IPPROTO_TCP = 6;
const TCP_LISTEN = 10;
const HEADER_BYTES = 16;
const REQUEST_BYTES = 72;
const FAMILIES = [
  { family: 2, addressWords: 1 },
  { family: 10, addressWords: 4 },
];

const answer = Buffer.alloc(32 * 1024);

/** Bound at its first use, since most nodes never look for a listener. */
let socket: ((family: number, type: number, protocol: number) => number) | undefined;

/**
 * The listeners on a port, up to `most`. It is far cheaper than /proc, which searches the table of all connections too.
 * Undefined if the kernel will not say.
 */
export function askKernelForListeners(port: number, most: number): Listener[] | undefined {
  socket ??= loadLinuxLibc()?.library.func("int socket(int, int, int)") ?? ((): number => -1);
  const fd = socket(AF_NETLINK, SOCK_DGRAM_CLOEXEC, NETLINK_SOCK_DIAG);
  if (fd < 0) return undefined;
  try {
    const listeners: Listener[] = [];
    for (const { family, addressWords } of FAMILIES)
      for (const message of dump(fd, family, port))
        if (listeners.push(parse(message, addressWords)) === most) return listeners;
    return listeners;
  } catch {
    return undefined;
  } finally {
    closeSync(fd);
  }
}

/** The kernel answers within the calls, so none of them waits. */
function* dump(fd: number, family: number, port: number): Iterable<Buffer> {
  const request = Buffer.alloc(REQUEST_BYTES);
  request.writeUInt32LE(REQUEST_BYTES);
  request.writeUInt16LE(SOCK_DIAG_BY_FAMILY, 4);
  request.writeUInt16LE(NLM_F_REQUEST_DUMP, 6);
  request.set([family, IPPROTO_TCP], HEADER_BYTES);
  request.writeUInt32LE(1 << TCP_LISTEN, HEADER_BYTES + 4);
  request.writeUInt16BE(port, HEADER_BYTES + 8);
  writeSync(fd, request);
  for (;;) {
    const bytes = readSync(fd, answer);
    for (let at = 0; at < bytes; at += (answer.readUInt32LE(at) + 3) & ~3) {
      const type = answer.readUInt16LE(at + 4);
      const message = Buffer.from(answer.subarray(at + HEADER_BYTES, at + answer.readUInt32LE(at)));
      if (type === SOCK_DIAG_BY_FAMILY) yield message;
      else if (type === NLMSG_DONE && message.readInt32LE() === 0) return;
      else throw new Error("the kernel does not list TCP sockets");
    }
  }
}

function parse(message: Buffer, addressWords: number): Listener {
  const address = Buffer.from(message.subarray(8, 8 + 4 * addressWords));
  return {
    address: address.swap32().toString("hex").toUpperCase(),
    port: message.readUInt16BE(4),
    uid: message.readUInt32LE(64),
    inode: message.readUInt32LE(68),
  };
}

import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import type { Route } from "../login/arguments.ts";
import type { FailureKind } from "../protocol/failure.ts";

/** A tunnel that is to be kept up. */
export interface TunnelRecord {
  fleet: string;
  node: string;
  route: Route;
  /** The script of the login's agent on the host, and the marker of root's. The tunnel is needed while either is there. */
  agent: string;
  sudoMarker?: string;
  /** A socket on the host for each server on this machine. */
  forwards: { socket: string; server: string }[];
}

/** Asks for a tunnel's present state. One that is down is tried at once, with the caller's ssh-agent. */
export interface Question {
  id: string;
  authSocket: string | undefined;
}

interface Answer {
  id: string;
  failure: { kind: FailureKind; message: string } | null;
}

interface Contents {
  tunnel: TunnelRecord;
  question: Question;
  answer: Answer;
}

/** The directory through which commands and the tunnel daemon talk. It has a file of each kind for a host. */
export class TunnelRecords {
  constructor(readonly directory: string) {}

  ids(): string[] {
    const files = existsSync(this.directory) ? readdirSync(this.directory) : [];
    return files.flatMap((file) => /^(\w+)\.tunnel$/.exec(file)?.[1] ?? []);
  }

  read<Kind extends keyof Contents>(id: string, kind: Kind): Contents[Kind] | undefined {
    return parseMessage<Contents[Kind]>(readIfThere(this.path(id, kind)) ?? "");
  }

  write<Kind extends keyof Contents>(id: string, kind: Kind, content: Contents[Kind]): void {
    makeDirectorySync(this.directory, 0o700);
    writePrivately(this.path(id, kind), `${JSON.stringify(content)}\n`);
  }

  remove(id: string): void {
    for (const kind of ["tunnel", "question", "answer"] as const) rmSync(this.path(id, kind), { force: true });
  }

  /** For a server that has had to take another port. The hosts' ends stay as their agents know them. */
  retarget(from: string, to: string): void {
    for (const id of this.ids()) {
      const record = this.read(id, "tunnel");
      if (!record?.forwards.some(({ server }) => server === from)) continue;
      const forwards = record.forwards.map((each) => (each.server === from ? { ...each, server: to } : each));
      this.write(id, "tunnel", { ...record, forwards });
    }
  }

  private path(id: string, kind: keyof Contents): string {
    return join(this.directory, `${id}.${kind}`);
  }
}

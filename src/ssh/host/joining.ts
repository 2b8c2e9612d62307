import { existsSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseMessage } from "../../platform/streams/json.ts";
import { HostFailure } from "../protocol/failure.ts";

const JOIN_TIMEOUT_MS = 60_000;
const POLL_MS = 50;

interface Entry {
  msg?: string;
  reason?: string;
}

/** Reads what an agent adds to its log from now on. */
export class JoinWatch {
  private offset: number;

  constructor(private readonly log: string) {
    this.offset = statSync(log, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Resolves when a new agent has been accepted. If it ends or keeps trying, rejects with its own words. */
  async untilJoined(): Promise<void> {
    let isNew = false;
    let reason = "its agent has said nothing";
    for (const deadlineMs = performance.now() + JOIN_TIMEOUT_MS; performance.now() < deadlineMs; ) {
      for (const line of this.newLines()) {
        if (line.startsWith("berth: ")) throw this.failure(`has an agent that does not start: ${line.slice(7)}`);
        const entry = parseMessage<Entry>(line) ?? { reason: line };
        if (entry.msg?.startsWith("agent started")) isNew = true;
        if (entry.msg === "connected" && isNew) return;
        reason = entry.reason ?? reason;
      }
      await sleep(POLL_MS);
    }
    throw this.failure(`did not join within ${JOIN_TIMEOUT_MS / 1000} s: ${reason}`);
  }

  private failure(message: string): HostFailure {
    return new HostFailure("set-up-failed", `${message} (its log is ${this.log})`);
  }

  private newLines(): string[] {
    const content = existsSync(this.log) ? readFileSync(this.log) : Buffer.alloc(0);
    // The supervisor has moved a long log aside.
    if (content.length < this.offset) this.offset = 0;
    const fresh = content.subarray(this.offset, content.lastIndexOf("\n") + 1);
    this.offset += fresh.length;
    return fresh.toString().split("\n").filter(Boolean);
  }
}

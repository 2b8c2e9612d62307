import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { expect, onTestFinished } from "vitest";
import type { Berth } from "../../src/client/index.ts";
import { submit } from "../support/stories.ts";

export const MIB = 2 ** 20;

export const waits = { command: ["true"], on: { no: "node" } };

export function head(line: string, token?: string, more = ""): string {
  return `${line} HTTP/1.1\r\nhost: berth\r\n${token ? `authorization: Bearer ${token}\r\n` : ""}${more}\r\n`;
}

/** A connection that sends `text` and reads nothing, until it is resumed. */
export function sendUnread(url: string, text: string): Socket {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(text);
  return socket;
}

/** The same, but it gathers what comes. */
export function sendAndHear(url: string, text: string): { socket: Socket; heard: string } {
  const talk = { socket: sendUnread(url, text), heard: "" };
  talk.socket.on("data", (piece) => {
    talk.heard += piece;
  });
  return talk;
}

/** Returns what says by how much the process has grown since, at the most. */
export function watchGrowth(pid: number | undefined): () => number {
  const residentMib = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
  const first = residentMib();
  let most = first;
  const timer = setInterval(() => {
    most = Math.max(most, residentMib());
  }, 20);
  onTestFinished(() => clearInterval(timer));
  return () => {
    clearInterval(timer);
    return Math.max(most, residentMib()) - first;
  };
}

/** Submits, reads and follows a job to its end, that many times. */
export async function expectServed(client: Berth, rounds = 1): Promise<void> {
  for (let round = 0; round < rounds; round++) {
    const id = await submit(client, waits);
    const ended = client.wait(id);
    expect((await client.job(id)).tasks).toMatchObject([{ state: "pending" }]);
    await client.cancel(id);
    expect((await ended).state).toBe("cancelled");
  }
}

import type { Socket } from "node:net";
import { InputError } from "../../model/base/refusal.ts";
import type { ExecRequest, SessionBody, SessionTicket } from "../../model/job/session-spec.ts";
import type { BerthOptions, Connection } from "../transport/connection.ts";
import { type Place, RemoteProcess } from "./remote-process.ts";

/** Without `task`, it is the lowest index that runs. */
export type ExecOptions = Omit<ExecRequest, "type"> & { task?: number };

/** A server waits up to ten seconds for a task that is starting, and five for its agent to dial. */
const WAIT_MS = 10_000;

/** A task has nobody to try again for it, so it sits out a restart of its agent or a failover. */
const ATTEMPTS_PATIENCE_MS = 60_000;

/** A ticket is good once, so however often either request is repeated, a process starts once at most. */
export async function openSession(
  connection: Connection,
  jobPath: string,
  body: SessionBody,
): Promise<{ socket: Socket; place: Place }> {
  const { ticket, place } = await connection.ask<SessionTicket>(`${jobPath}/tickets`, body, WAIT_MS);
  return { socket: await connection.tunnel(`/v1/tickets/${ticket}`, WAIT_MS), place };
}

export async function openProcess(connection: Connection, jobPath: string, body: SessionBody): Promise<RemoteProcess> {
  const { socket, place } = await openSession(connection, jobPath, body);
  return RemoteProcess.over(socket, place);
}

/** The server knows the caller by the connection, and reads neither the address nor the token. */
export function attemptOptions(): BerthOptions {
  const socket = process.env.BERTH_SOCKET;
  if (!socket) throw new InputError("BERTH_SOCKET is not set, so this is no task of Berth's");
  const ms = ATTEMPTS_PATIENCE_MS;
  const patience = { unreachedMs: ms, unavailableMs: ms, lostReplyMs: ms };
  return { server: "http://localhost", token: "none", socket, patience };
}

import type { Socket } from "node:net";
import type { StreamOutline } from "../../../model/wire/protocol.ts";
import { jsonLink, readJsonLines } from "../../ipc/json-lines.ts";
import type { OutputRequest } from "../../ipc/messages.ts";
import type { TimeShares } from "../control/time-shares.ts";
import type { Captures } from "./captures.ts";
import type { OutputSource, OutputTurns } from "./turns.ts";

/** Answers one line of JSON with the stream's outline, or with nothing for an unknown attempt. */
export function serveOutline(socket: Socket, captures: Captures, time: TimeShares): void {
  readJsonLines<OutputRequest>(socket, ({ attempt, stream, offset }) => {
    const capture = captures.find(attempt);
    if (capture) time.noteRequest(capture.user);
    const spool = capture?.[stream];
    const gap = spool?.gaps().find(({ at, bytes }) => at <= offset && offset < at + bytes);
    if (spool) jsonLink<StreamOutline>(socket).send({ bytes: spool.bytes, gap });
    socket.end();
  });
}

/** Answers one line of JSON with a stream's raw bytes up to its next gap, no faster than they are read, in its user's turns. */
export function serveOutput(socket: Socket, captures: Captures, turns: OutputTurns): void {
  readJsonLines<OutputRequest>(socket, ({ attempt, stream, offset, follow, paces }) => {
    const capture = captures.find(attempt);
    if (!capture) {
      socket.end();
      return;
    }
    const spool = capture[stream];
    const end = follow ? Number.POSITIVE_INFINITY : spool.bytes;
    let position = offset;
    let sending = false;
    let isPaused = false;
    const source: OutputSource = {
      pauseForTurn(paused: boolean): void {
        isPaused = paused;
        send();
      },
    };
    const send = (): void => {
      if (sending || isPaused || !socket.writable) return;
      if (paces) {
        capture.pace.sent[stream] = position;
        capture.trim();
      }
      try {
        const data = position < end ? spool.read(position) : undefined;
        if (data) {
          position += data.length;
          sending = true;
          socket.write(data, () => {
            sending = false;
            setImmediate(send);
          });
          turns.noteOutput(capture.user, source, data.length);
        } else if (capture.ended || !follow || position < spool.bytes) {
          socket.end();
        }
      } catch {
        // The attempt was forgotten meanwhile, so the server has the rest.
        socket.end();
      }
    };
    if (paces) capture.pace.renew();
    socket.once("close", capture.subscribe(send));
    send();
  });
}

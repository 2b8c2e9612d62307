import { writeSync } from "node:fs";
import { pino } from "pino";
import type { Log } from "../model/host.ts";

const STDERR = 2;

/** JSON lines on stderr. A line that cannot be written is dropped, so a full disk or a closed pipe stops nothing. */
export function stderrLog(): Log {
  const write = (line: string): void => {
    try {
      writeSync(STDERR, line);
    } catch {
      // There is nowhere left to say so.
    }
  };
  return pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}

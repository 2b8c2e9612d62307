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
  const formatters = { level: (level: string): object => ({ level }) };
  return pino({ base: { pid: process.pid }, formatters, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}

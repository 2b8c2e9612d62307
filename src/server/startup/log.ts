import { writeSync } from "node:fs";
import { pino } from "pino";
import type { Log } from "../../model/host.ts";

const STDERR = 2;

/** Hides tokens, and the passwords of URLs, wherever a library's message may have quoted one. */
export function scrub(text: string): string {
  return text
    .replace(/\b(berth\.(?:user|join|bridge))\.[\w.-]+/g, "$1.[hidden]")
    .replace(/(:\/\/[^\s:/"]*):[^\s/"]*@/g, "$1:[hidden]@")
    .replace(/([?&]password=)[^\s&"\\]*/g, "$1[hidden]");
}

/** A database's errors carry the offending row, and so perhaps an environment, in fields of their own. */
function plainError(error: unknown): unknown {
  return error instanceof Error ? { message: error.message, stack: error.stack } : String(error);
}

function write(line: string): void {
  try {
    writeSync(STDERR, scrub(line));
  } catch {
    // A full disk or a closed pipe costs the line, not the server.
  }
}

/** JSON lines on stderr. */
export function createLog(): Log {
  const serializers = { err: plainError, error: plainError };
  const formatters = { level: (level: string): object => ({ level }) };
  return pino({ serializers, formatters, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}

import { writeSync } from "node:fs";
import { pino } from "pino";
import type { Log } from "../model/base/host.ts";
import { InputError } from "../model/base/refusal.ts";
import { succeeds } from "./errors.ts";

const STDERR = 2;
const LEVELS = ["info", "warn", "error"];

/** Hides tokens, and the passwords of URLs, wherever a library's message may have quoted one. */
export function scrub(text: string): string {
  return text
    .replace(/\b(berth\.(?:user|join|bridge|metrics))\.[\w.-]+/g, "$1.[hidden]")
    .replace(/(:\/\/[^\s:/"]*):[^\s/"]*@/g, "$1:[hidden]@")
    .replace(/([?&]password=)[^\s&"\\]*/g, "$1[hidden]");
}

/** A database's errors carry the offending row, and so perhaps an environment, in fields of their own. */
function plainError(error: unknown): unknown {
  return error instanceof Error ? { message: error.message, stack: error.stack } : String(error);
}

function write(line: string): void {
  // A full disk or a closed pipe costs the line, not the process.
  succeeds(() => writeSync(STDERR, scrub(line)));
}

/** The log of every daemon: JSON lines on stderr, from BERTH_LOG_LEVEL up. */
export function createLog(): Log {
  const level = process.env.BERTH_LOG_LEVEL || "info";
  if (!LEVELS.includes(level))
    throw new InputError(`BERTH_LOG_LEVEL is ${JSON.stringify(level)}; the levels are ${LEVELS.join(", ")}`);
  const serializers = { err: plainError, error: plainError };
  const formatters = { level: (name: string): object => ({ level: name }) };
  return pino({ level, serializers, formatters, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}

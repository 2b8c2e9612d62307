import { getSystemErrorMap } from "node:util";

/** The name of a system error, such as ENOENT, or else the error's message. */
export function errorCode(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return "code" in error && typeof error.code === "string" ? error.code : error.message;
}

/** Words for what `errorCode` returns. */
export function describeCode(code: string): string {
  for (const [name, description] of getSystemErrorMap().values()) if (name === code) return description;
  return code;
}

export function describeError(error: unknown): string {
  return error instanceof Error && !("errno" in error) ? error.message : describeCode(errorCode(error));
}

export function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** What `read` returns, or undefined if it throws. For reading what may well be missing, hidden or malformed. */
export function orUndefined<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

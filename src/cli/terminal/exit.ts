import { CommanderError } from "commander";
import { BrokenSessionError, IncompleteError, RefusedError, UnreachableError } from "../../client/transport/errors.ts";
import { Dismissed, InputError } from "../../model/base/refusal.ts";
import { EXIT_DISMISSED } from "../../model/wire/protocol.ts";
import { note, paint, safeLines } from "./output.ts";

/** The last three are what a shell reports for a process that SIGHUP, SIGINT or SIGPIPE ended. */
export const EXIT = {
  failed: 1,
  usage: 2,
  unreachable: 3,
  timeout: 124,
  incomplete: 125,
  hungUp: 129,
  interrupted: 130,
  closedPipe: 141,
} as const;

/** Exits once what has been written has left: a pipe takes long output in pieces. */
export function exit(code: number): void {
  process.exitCode = code;
  process.stdout.write("", () => process.stderr.write("", () => process.exit(code)));
}

/** For commander's own error messages. */
export function outputUsageError(text: string, write: (text: string) => void): void {
  write(safeLines(text.replace(/^error:/, "berth:")));
}

export function exitWithError(error: unknown): void {
  if (error instanceof CommanderError) {
    exit(error.exitCode === 0 ? 0 : EXIT.usage);
    return;
  }
  note(`${paint("red", "berth:", process.stderr)} ${safeLines(describeFailure(error))}`);
  exit(exitCodeOf(error));
}

function exitCodeOf(error: unknown): number {
  if (error instanceof Dismissed) return EXIT_DISMISSED;
  if (error instanceof IncompleteError) return EXIT.incomplete;
  if (error instanceof InputError) return EXIT.usage;
  if (error instanceof UnreachableError) return EXIT.unreachable;
  if (error instanceof RefusedError && (error.code === "invalid" || error.code === "too_large")) return EXIT.usage;
  return EXIT.failed;
}

export function describeFailure(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  if (process.env.BERTH_DEBUG) return error.stack ?? error.message;
  if (!(error instanceof RefusedError || error instanceof UnreachableError)) return error.message;
  if (error.mayHaveTakenEffect) {
    return `${error.message}\nThe request may have taken effect: look before you repeat it (for a job, with \`berth ps -a\`).`;
  }
  if (error instanceof RefusedError || error instanceof NoClusterError || error instanceof BrokenSessionError)
    return error.message;
  return `${error.message}\nNothing was changed. Check the address, and that a server is running there.`;
}

/** There is no server to try. The message says what to do. */
export class NoClusterError extends UnreachableError {}

/** A reader that has left, such as `head` or a closed terminal, ends the command quietly. */
export function watchOutputs(): void {
  process.stderr.on("error", () => process.exit());
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "EIO" || error.code === "ECONNRESET") process.exit();
    note(`berth: cannot write the output: ${error.message}`);
    process.exit(EXIT.failed);
  });
}

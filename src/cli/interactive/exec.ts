import { setTimeout as sleep } from "node:timers/promises";
import type { Berth } from "../../client/berth.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import { type ClientOptions, connect } from "../connection/connect.ts";
import { asTyped } from "../input/arguments.ts";
import { EXIT, exit } from "../terminal/exit.ts";
import { inform } from "../terminal/output.ts";
import { standardInput } from "../terminal/standard-streams.ts";
import { connectTerminal, requireTerminal, showOutput, terminalVariables } from "./terminal.ts";

export interface ExecOptions extends ClientOptions {
  task?: number;
  interactive?: boolean;
  tty?: boolean;
  env?: Record<string, string>;
  cwd?: string;
}

const PASSED_SIGNALS = ["SIGINT", "SIGTERM", "SIGQUIT", "SIGUSR1", "SIGUSR2"] as const;

const EXPLANATION_PATIENCE_MS = 2_000;

/** A session carries only its process's bytes, so if the server ended it for its token, a request must find that out. */
async function explain(berth: Berth, broken: Error): Promise<never> {
  const answer = await Promise.race([berth.me().catch((error: unknown) => error), sleep(EXPLANATION_PATIENCE_MS)]);
  throw answer instanceof RefusedError && answer.code === "unauthenticated" ? answer : broken;
}

export async function exec(ref: string, words: string[], options: ExecOptions): Promise<void> {
  const command = asTyped(words);
  const { task, cwd, interactive: stdin } = options;
  const terminal = options.tty ? requireTerminal() : undefined;
  const env = { ...(terminal && terminalVariables()), ...options.env };
  const berth = await connect(options);
  const remote = await berth.exec(ref, { command, task, env, cwd, stdin, terminal });

  // If the reader leaves before the process has ended, that must not pass for success.
  process.exitCode = EXIT.closedPipe;
  for (const signal of PASSED_SIGNALS) process.on(signal, () => remote.signal(signal));
  process.on("SIGHUP", () => process.exit(EXIT.hungUp));
  if (stdin && !terminal) standardInput().pipe(remote.stdin);
  await (terminal ? connectTerminal(remote) : showOutput(remote));
  const { exitCode, message } = await remote.exited.catch((error: Error) => explain(berth, error));
  if (message) inform(message);
  exit(exitCode);
}

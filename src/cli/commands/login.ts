import { existsSync, rmSync } from "node:fs";
import type { Command } from "commander";
import { Berth } from "../../client/berth.ts";
import { InputError } from "../../model/base/refusal.ts";
import {
  type ClientOptions,
  clientCommand,
  configuredServer,
  originsOf,
  savedLogin,
  saveLogin,
} from "../connection/connect.ts";
import { readTextInput } from "../input/files.ts";
import { forgetLoginAttempt, noteLoginAttempt } from "../local/choice.ts";
import { localPaths } from "../local/state.ts";
import { report, warn } from "../terminal/output.ts";
import { askHidden } from "../terminal/standard-streams.ts";

const TOKEN_FILE_BYTES = 4096;

export function register(program: Command): void {
  clientCommand(program, "login [urls]", "check a token, and save it with the cluster's address")
    .option("--token-file <file>", "default: BERTH_TOKEN, or else standard input")
    .exitOverride((error) => {
      // A mistyped option fails the login before it has begun.
      if (error.exitCode !== 0) noteLoginAttempt(localPaths(), "");
      throw error;
    })
    .action(login);
  program
    .command("logout")
    .description("forget what `berth login` saved")
    .option("--json", "print the result as JSON")
    .action(async (options: ClientOptions) => {
      const paths = localPaths();
      const removed = existsSync(paths.login) || existsSync(paths.unfinishedLogin);
      rmSync(paths.login, { force: true });
      forgetLoginAttempt(paths);
      await report(options, { removed }, removed ? "Logged out." : "There was no saved login.");
    });
}

async function login(urls: string | undefined, options: ClientOptions & { tokenFile?: string }): Promise<void> {
  const paths = localPaths();
  // First, so that a login that is interrupted counts as failed too.
  noteLoginAttempt(paths, "");
  const server = urls ?? (await configuredServer(options, undefined));
  if (server === undefined) throw new InputError("say which cluster: berth login https://HOST:PORT");
  noteLoginAttempt(paths, originsOf(server).join(","));
  const token = (await readToken(options.tokenFile)).trim();
  const user = await new Berth({ server, token }).me().catch((error: unknown) => {
    const earlier = savedLogin()?.server;
    if (earlier && earlier !== server) warn(`commands still go to ${earlier}, until \`berth logout\``);
    throw error;
  });
  saveLogin({ server, token });
  forgetLoginAttempt(paths);
  await report(options, { server, user }, `Logged in to ${server} as ${user.name}.`);
  const { BERTH_SERVER } = process.env;
  if (BERTH_SERVER && BERTH_SERVER !== server) warn(`BERTH_SERVER sends commands to ${BERTH_SERVER} while it is set`);
}

/** Never from an argument, which every user of the machine can see. */
async function readToken(file: string | undefined): Promise<string> {
  if (file === undefined && process.env.BERTH_TOKEN) return process.env.BERTH_TOKEN;
  if (file === undefined && process.stdin.isTTY) return askHidden("Token: ");
  return readTextInput(file ?? "-", TOKEN_FILE_BYTES);
}

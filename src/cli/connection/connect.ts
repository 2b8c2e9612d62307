import { statSync } from "node:fs";
import type { Command } from "commander";
import { Berth } from "../../client/berth.ts";
import { parseServers } from "../../client/transport/connection.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import { parseMessage } from "../../platform/streams/json.ts";
import { readTextInput } from "../input/files.ts";
import { requireNoOtherIntended } from "../local/choice.ts";
import {
  adminToken,
  type LocalPaths,
  localPaths,
  readDaemons,
  requireRestartable,
  runningUrl,
} from "../local/state.ts";

const SITE_FILE = "/etc/berth/client.yaml";

export interface Login {
  server: string;
  token: string;
}

export interface ClientOptions {
  server?: string;
  json?: boolean;
}

/** A command that talks to a cluster. `--server` may come before its name too. */
export function clientCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--server <urls>", "the cluster's servers, joined by commas (or BERTH_SERVER)")
    .option("--json", "print the result as JSON")
    .hook("preAction", (command) => {
      if (command.opts().server === undefined) command.setOptionValue("server", command.optsWithGlobals().server);
    });
}

/** Finds the cluster. With `start`, a local one is created, or brought back after `berth down`. */
export async function connect(
  options: ClientOptions,
  { start = false, allowOlderServer = false } = {},
): Promise<Berth> {
  if (isInTask(options)) return Berth.ofAttempt();
  const login = savedLogin();
  const server = await configuredServer(options, login);
  if (server !== undefined) return new Berth({ server, token: tokenFor(server, login), allowOlderServer });

  const paths = localPaths();
  requireNoOtherIntended(paths);
  return new Berth({
    // A task that has no BERTH_SOCKET must not start a cluster of its own on its node.
    server: await reachLocal(paths, { start: start && !process.env.BERTH_JOB_ID }),
    token: process.env.BERTH_TOKEN || adminToken(paths),
    allowOlderServer,
    beforeResume: async () => [await reachLocal(paths, { start: false })],
  });
}

export function isInTask(options: ClientOptions): boolean {
  return Boolean(process.env.BERTH_SOCKET) && !(options.server ?? process.env.BERTH_SERVER);
}

export async function usesLocal(options: ClientOptions): Promise<boolean> {
  return !isInTask(options) && (await configuredServer(options, savedLogin())) === undefined;
}

/** The local server's URL, after starting whatever is not running. The code for that loads only when it is needed. */
async function reachLocal(paths: LocalPaths, { start }: { start: boolean }): Promise<string> {
  const url = runningUrl(readDaemons(paths));
  if (url) return url;
  if (!start) requireRestartable(paths);
  const { bringUp } = await import("../local/lifecycle.ts");
  return bringUp(paths, { start });
}

/** Undefined if no server is named, in which case the local cluster is used. */
export async function configuredServer(
  options: ClientOptions,
  login: Login | undefined,
  siteFile = SITE_FILE,
): Promise<string | undefined> {
  return options.server ?? (process.env.BERTH_SERVER || login?.server || (await siteServer(siteFile)));
}

export function originsOf(urls: string): string[] {
  return parseServers(urls).map((url) => new URL(url).origin);
}

/** A saved token goes only to the servers that it was saved for. */
export function findToken(server: string, login: Login | undefined): string | undefined {
  const wanted = originsOf(server);
  if (process.env.BERTH_TOKEN) return process.env.BERTH_TOKEN;
  return login && wanted.every((origin) => originsOf(login.server).includes(origin)) ? login.token : undefined;
}

function tokenFor(server: string, login: Login | undefined): string {
  const token = findToken(server, login);
  if (token !== undefined) return token;
  throw new InputError(`there is no token for ${server}; set BERTH_TOKEN, or run \`berth login ${server}\``);
}

async function siteServer(path: string): Promise<string | undefined> {
  if (!statSync(path, { throwIfNoEntry: false })) return undefined;
  const { parseDocument } = await import("yaml");
  const document = parseDocument(await readTextInput(path, LIMITS.specBytes));
  if (document.errors[0]) throw new InputError(`${path}: ${document.errors[0].message}`);
  const servers: unknown[] = [document.toJS()?.server].flat();
  if (servers.every((url) => typeof url === "string")) return servers.join(",");
  throw new InputError(`${path} must have a line like \`server: https://HOST:PORT\`, with one URL or a list`);
}

export function savedLogin(): Login | undefined {
  const path = localPaths().login;
  const text = readIfThere(path);
  if (text === undefined) return undefined;
  const login = parseMessage<Partial<Login>>(text);
  if (typeof login?.server === "string" && typeof login.token === "string") return login as Login;
  throw new InputError(`${path} is damaged; run \`berth logout\`, then \`berth login\``);
}

export function saveLogin(login: Login): void {
  const paths = localPaths();
  makeDirectorySync(paths.home, 0o700);
  writePrivately(paths.login, `${JSON.stringify(login)}\n`);
}

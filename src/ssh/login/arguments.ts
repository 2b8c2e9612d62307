import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { join } from "shlex";
import { InputError } from "../../model/base/refusal.ts";
import type { SshLogin } from "../../model/fleet/ssh-hosts.ts";
import { systemReason } from "../../platform/os/files.ts";

/** How to get to a host. */
export interface Route extends SshLogin {
  proxyJump: SshLogin | null;
}

/** These beat the user's configuration, which gives all the rest. */
const OPTIONS = [
  // Hosts are set up side by side, and tunnels with nobody watching, so nothing may ask.
  "BatchMode=yes",
  "StrictHostKeyChecking=accept-new",
  "ConnectTimeout=20",
  "ServerAliveInterval=5",
  "ServerAliveCountMax=4",
  // A shared connection would skip the check of the host's key, and outlive its tunnel.
  "ControlPath=none",
  "RemoteCommand=none",
  "RequestTTY=no",
  "ForwardAgent=no",
  "ForwardX11=no",
  "ExitOnForwardFailure=no",
];

/**
 * All that a host's login shell sees, whichever shell it is. It runs the first line of its input as a script, which
 * can read the rest.
 */
const RUN_FIRST_LINE = `sh -c 'IFS= read -r script && eval "$(printf %b "$script")"'`;

/** People's own ProxyCommand and Match lines hand these two to a shell, so they may hold nothing that one would act on. */
const HOSTNAME = /^[\w:][\w.:%-]*$/;
const USER = /^\w[\w.@-]*$/;

/** What ssh would expand or unquote in a path, with no way to escape it in every version. */
const UNQUOTABLE = /["\\\p{Cc}]|\$\{/u;

function checked(what: string, value: string, isSafe: boolean): string {
  if (isSafe) return value;
  throw new InputError(`the ${what} ${JSON.stringify(value)} has characters that cannot be passed to ssh`);
}

function withoutTokens(text: string): string {
  return text.replaceAll("%", "%%");
}

function loginArguments({ hostname, port, user, identityFile }: SshLogin, more: string[]): string[] {
  const options = [...OPTIONS];
  if (port !== null) options.push(`Port=${port}`);
  if (user !== null) options.push(`User=${checked("user", user, USER.test(user))}`);
  if (identityFile !== null) {
    const path = checked("key's path", identityFile, !UNQUOTABLE.test(identityFile));
    options.push(`IdentityFile="${withoutTokens(path)}"`, "IdentitiesOnly=yes");
  }
  const destination = checked("host name", hostname, HOSTNAME.test(hostname));
  return [...options.flatMap((option) => ["-o", option]), ...more, "--", destination];
}

/** ssh's own -J would give the jump host neither its key nor the options above. */
function jumpArguments(jump: SshLogin): string[] {
  const command = withoutTokens(join(loginArguments(jump, [])));
  return ["-o", `ProxyCommand=ssh -W '[%h]:%p' ${command}`];
}

export function sshArguments(route: Route, more: string[] = []): string[] {
  const jump = route.proxyJump ? jumpArguments(route.proxyJump) : [];
  return [...loginArguments(route, [...jump, ...more]), RUN_FIRST_LINE];
}

/** Asks the host to listen on a Unix socket, and to bring what arrives to a server on this machine. */
export function forwardArguments(socket: string, server: string): string[] {
  const { hostname, port, protocol } = new URL(server);
  const path = checked("host's directory", socket, !/[\][%$\\\p{Cc}]/u.test(socket));
  return ["-R", `[${path}]:${hostname}:${port || (protocol === "https:" ? 443 : 80)}`];
}

function withAbsoluteKey({ hostname, port, user, identityFile: written }: SshLogin): SshLogin {
  const identityFile = written === null ? null : resolve(written.replace(/^~(?=\/)/, () => homedir()));
  try {
    if (identityFile !== null) accessSync(identityFile, constants.R_OK);
  } catch (error) {
    throw new InputError(`cannot read ${identityFile}, the key for ${hostname}: ${systemReason(error)}`);
  }
  return { hostname, port, user, identityFile };
}

/** A route that is good from any directory. Throws if ssh could not be given it. */
export function resolveRoute(host: Route): Route {
  const route = { ...withAbsoluteKey(host), proxyJump: host.proxyJump && withAbsoluteKey(host.proxyJump) };
  sshArguments(route);
  return route;
}

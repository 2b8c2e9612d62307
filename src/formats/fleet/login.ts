import { z } from "zod";
import type { SshLogin } from "../../model/fleet/ssh-hosts.ts";
import type { Field } from "../syntax/field.ts";
import type { Table } from "../syntax/table.ts";

/**
 * ssh takes a leading dash for an option, expands `%` and `$`, and hands names to a shell if a ProxyCommand uses them.
 * So each value is held to the characters that honest ones need.
 */
const HOSTNAME = /^[A-Za-z0-9][\w.-]{0,239}$/;
const USER = /^\w[\w.@-]{0,127}$/;
const PATH = /^(?![- ])[\p{L}\p{M}\p{N} _.,:@+=~/-]{1,1024}$/u;

const ADDRESS = /^(?:(?<user>.+)@)?(?:\[(?<inBrackets>.*)\]|(?<name>[^:]*))(?::(?<port>\d+))?$/s;

const isIpv6 = (text: string): boolean => z.ipv6().safeParse(text).success;

function readHostname(field: Field, text = field.text().trim()): string {
  if (HOSTNAME.test(text) || isIpv6(text)) return text;
  return field.fail(`${JSON.stringify(text)} is not a host's name or address`);
}

function readUser(field: Field, text = field.text().trim()): string {
  return USER.test(text) ? text : field.fail(`${JSON.stringify(text)} is not an account's name`);
}

function readPort(field: Field, port = field.integer()): number {
  return port >= 1 && port <= 65_535 ? port : field.fail("a port is a number from 1 to 65535");
}

function readIdentityFile(field: Field): string {
  if (PATH.test(field.text())) return field.text();
  // The text is not repeated, as it may be the key itself.
  return field.fail("must be the path of a key, in letters, digits, spaces and _.,:@+=~/-, starting with no dash");
}

/** `host`, or as ssh's users write it: `user@host:port`, with IPv6 in brackets if a port follows. */
export function readAddress(field: Field): Partial<SshLogin> {
  const text = field.text().trim();
  const parts = text.length > 400 || isIpv6(text) ? undefined : ADDRESS.exec(text)?.groups;
  const { user, inBrackets, name = text, port } = parts ?? {};
  return {
    hostname: readHostname(field, inBrackets ?? name),
    ...(user !== undefined && { user: readUser(field, user) }),
    ...(port !== undefined && { port: readPort(field, Number(port)) }),
  };
}

/** What a fleet may set for all of its hosts. */
export const LOGIN_FIELDS: Table<SshLogin> = {
  user: (field) => ({ user: readUser(field) }),
  port: (field) => ({ port: readPort(field) }),
  identity_file: (field) => ({ identityFile: readIdentityFile(field) }),
};

export function toLogin(given: Partial<SshLogin>, at: Field): SshLogin {
  const { hostname = at.fail("needs a hostname"), port = null, user = null, identityFile = null } = given;
  return { hostname, port, user, identityFile };
}

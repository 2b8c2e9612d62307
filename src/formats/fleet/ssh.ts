import { z } from "zod";
import { LIMITS } from "../../model/base/limits.ts";
import { nodeName } from "../../model/base/names.ts";
import { type Blocks, blocksSchema } from "../../model/fleet/spec.ts";
import type { SshFleet, SshHost, SshLogin } from "../../model/fleet/ssh-hosts.ts";
import type { ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table, validate } from "../syntax/table.ts";
import { inherit, readVariables, withVariables } from "../task/interpolation.ts";
import { LOGIN_FIELDS, readAddress, toLogin } from "./login.ts";

type Defaults = SshLogin & Pick<SshHost, "proxyJump" | "sudo">;
type Config = Defaults & { hosts: Field; network: string };

const ipAddress = z.union([z.ipv4(), z.ipv6("must be an IP address")]);
const network = z.union([z.cidrv4(), z.cidrv6("must be a range of addresses, such as 10.0.0.0/24")]);

function readLogin<T extends SshLogin>(field: Field, table: Table<T>): Partial<T> {
  const address = readAddress as (field: Field) => Partial<T>;
  return field.kind === "map" ? readFields(field, { hostname: address, ...table }) : address(field);
}

const DEFAULT_FIELDS: Table<Defaults> = {
  ...LOGIN_FIELDS,
  proxy_jump: (field) => ({ proxyJump: toLogin(readLogin(field, LOGIN_FIELDS), field) }),
  sudo: (field) => ({ sudo: field.boolean() }),
};

export function readBlocks(field: Field): Blocks {
  const text = field.text().trim().toLowerCase();
  const blocks = blocksSchema.safeParse(/^\d+$/.test(text) ? Number(text) : text).data;
  return blocks ?? field.fail("must be a number from 1 to 4096, auto or shared");
}

const HOST_FIELDS: Table<SshHost> = {
  ...DEFAULT_FIELDS,
  name: (field) => ({ node: validate(nodeName, field.text().trim(), field) }),
  internal_ip: (field) => ({ internalIp: validate(ipAddress, field.text().trim(), field) }),
  blocks: (field) => ({ blocks: readBlocks(field) }),
};

const CONFIG_FIELDS: Table<Config> = {
  ...DEFAULT_FIELDS,
  hosts: (field) => ({ hosts: field }),
  network: (field) => ({ network: validate(network, field.text().trim(), field) }),
};

function nameOf({ hostname, port }: SshLogin, isShared: boolean): string {
  const name = hostname.replace(/^:/, "0:").replaceAll(":", "-");
  return isShared ? `${name}-${port ?? 22}` : name;
}

function readHosts(list: Field, defaults: Partial<Defaults>, blocks: () => Blocks): SshHost[] {
  const entries = list.items().map((at) => {
    const given = { ...defaults, ...readLogin(at, HOST_FIELDS) };
    return { at, given, login: toLogin(given, at) };
  });
  const uses = new Map<string, number>();
  for (const { login } of entries) uses.set(login.hostname, (uses.get(login.hostname) ?? 0) + 1);

  const lines = new Map<string, number>();
  return entries.map(({ at, given, login }) => {
    const { node = nameOf(login, uses.get(login.hostname) !== 1), proxyJump = null, internalIp = null } = given;
    const place = [login.hostname.toLowerCase(), login.port ?? 22, proxyJump?.hostname, proxyJump?.port].join(" ");
    if (lines.has(place)) at.fail(`${login.hostname} is already listed on line ${lines.get(place)}; keep one`);
    if (lines.has(node)) at.fail(`the host on line ${lines.get(node)} is called ${node} too; give one a name`);
    lines.set(place, at.line).set(node, at.line);
    return { ...login, node, proxyJump, internalIp, blocks: given.blocks ?? blocks(), sudo: given.sudo ?? false };
  });
}

/** These end up in the files that start each host's agent, a line for each. */
function readHostEnv(field: Field, context: ReadContext): SshFleet["env"] {
  const entries = readVariables(field).map(({ name, text, at }) => {
    const value = text === undefined ? inherit(name, at, context) : withVariables(at, context, text);
    if (/\W/.test(name)) at.fail("a host's variable is named in letters, digits and _");
    if (/\p{Cc}/u.test(value)) at.fail(`the value of ${name} cannot hold a line break or a control character`);
    return [name, value];
  });
  return Object.fromEntries(entries);
}

/** `blocks` is asked only if some host does not have its own. */
export function readSshFleet(
  config: Field,
  env: Field | undefined,
  blocks: () => Blocks,
  context: ReadContext,
): SshFleet {
  const { hosts: list, network = null, ...defaults } = readFields(config, CONFIG_FIELDS);
  if (!list?.items().length) return (list ?? config).fail("needs at least one host; `berth fleet remove` removes all");
  if (list.items().length > LIMITS.nodesPerFleet) list.fail(`a fleet may have at most ${LIMITS.nodesPerFleet}`);
  const hosts = readHosts(list, defaults, blocks);
  if (network && hosts.some(({ internalIp }) => internalIp))
    config.child("network")?.fail("cannot stand beside a host's internal_ip; keep one");
  return { kind: "ssh", hosts, env: env ? readHostEnv(env, context) : {}, network };
}

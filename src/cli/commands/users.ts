import { type Command, Option } from "commander";
import { formatDuration } from "../../model/base/quantities.ts";
import { InputError } from "../../model/base/refusal.ts";
import { counted } from "../../model/base/words.ts";
import type { UserChange } from "../../model/wire/api.ts";
import type { UserView } from "../../model/wire/views.ts";
import { readIfThere, writePrivately } from "../../platform/os/files.ts";
import {
  type ClientOptions,
  clientCommand,
  configuredServer,
  connect,
  savedLogin,
  saveLogin,
} from "../connection/connect.ts";
import { duration, given, integer, list } from "../input/flags.ts";
import { localPaths } from "../local/state.ts";
import { inform, report, warn } from "../terminal/output.ts";
import { type Column, printTable } from "../terminal/table.ts";

interface UserOptions extends ClientOptions {
  admin?: boolean;
  /** False for `--no-group`, and for `--no-unix-user`. */
  group?: string[] | false;
  unixUser?: string | false;
  disable?: boolean;
  enable?: boolean;
}

function describeAllowance({ allowance }: UserView): string | undefined {
  if (!allowance) return undefined;
  return `${counted(allowance.nodes, "node")} at once, ${formatDuration(allowance.nodeTimeMs)} of node time`;
}

const COLUMNS: Column<UserView>[] = [
  { title: "USER", value: (user) => user.name },
  { title: "ROLE", value: (user) => (user.admin ? "admin" : "user") },
  { title: "STATE", value: (user) => (user.disabled ? "disabled" : undefined), optional: true },
  { title: "GROUPS", value: (user) => user.groups.join(",") },
  { title: "UNIX USER", value: (user) => user.unixUser ?? "(the agent's)" },
  { title: "MAY RESERVE", value: describeAllowance, optional: true },
];

export function register(program: Command): void {
  const user = program.command("user").description("add, list, change or remove users, and renew tokens");
  withSettings(clientCommand(user, "add <name>", "add a user, and print their token")).action(
    async (name: string, options: UserOptions) => {
      const added = await (await connect(options)).addUser({ name, ...settings(options) });
      await report(options, added, added.token);
      if (added.user.namesake) warn(namesakeWarning(added.user, options));
    },
  );
  clientCommand(user, "list", "list the users").action(async (options: ClientOptions) => {
    const users = await (await connect(options)).users();
    await report(options, users, () => printTable(users, COLUMNS, "No users. Add one with: berth user add NAME"));
  });
  withSettings(clientCommand(user, "change <name>", "change a user's role, groups or account, or disable them"))
    .option("--no-admin", "no longer an administrator")
    .option("--no-group", "in no group")
    .option("--no-unix-user", "run their tasks as the agent's own account")
    .addOption(new Option("--disable", "end their access, and stop and suspend their jobs").conflicts("enable"))
    .option("--enable", "give it back, and resume those jobs")
    .action((name: string, options: UserOptions) => {
      const disabled = options.enable ? false : options.disable;
      return change(name, { ...settings(options), ...given({ disabled }) }, options);
    });
  clientCommand(user, "allow <name>", "say how much a user may reserve")
    .option("--nodes <n>", "nodes in one reservation", integer(1))
    .option("--node-time <duration>", "nodes times the time still to come, over all their reservations", duration)
    .option("--none", "withdraw the allowance")
    .action(allow);
  clientCommand(user, "token [name]", "print a new token for a user (default: you); the old one stops working").action(
    renewToken,
  );
  clientCommand(user, "remove <name>", "remove a user").action(async (name: string, options: ClientOptions) => {
    await report(options, await (await connect(options)).removeUser(name), `user ${name} is removed`);
    inform("their Unix account is still on the nodes, and your queues file may still name them");
  });
}

function namesakeWarning({ name }: UserView, { unixUser }: UserOptions): string {
  const lists = `${name} was the name of a removed user; the queues' lists count for this one only once you apply them again`;
  if (unixUser !== undefined) return lists;
  const remedy = `if it is still on the nodes, run: berth user change ${name} --unix-user ACCOUNT`;
  return `${lists}.\nThey get the Unix account ${name}, with whatever is in its home directory; ${remedy}`;
}

function withSettings(command: Command): Command {
  return command
    .option("--admin", "an administrator")
    .option("--group <groups>", "their groups", (text, earlier: string[] | false | undefined) =>
      list(text, earlier || []),
    )
    .option("--unix-user <account>", "the account under which a root agent runs their tasks (default: their name)");
}

function settings({ admin, group, unixUser }: UserOptions): Omit<UserChange, "disabled"> {
  return given({ admin, groups: group === false ? [] : group, unixUser: unixUser === false ? null : unixUser });
}

async function change(name: string, changes: UserChange, options: ClientOptions): Promise<void> {
  if (Object.keys(changes).length === 0)
    throw new InputError("say what to change: --admin, --group, --unix-user, --disable or --enable");
  const user = await (await connect(options)).changeUser(name, changes);
  await report(options, user, () => printTable([user], COLUMNS));
}

function allow(
  name: string,
  options: ClientOptions & { nodes?: number; nodeTime?: number; none?: boolean },
): Promise<void> {
  const { nodes, nodeTime, none } = options;
  if (none && nodes === undefined && nodeTime === undefined) return change(name, { allowance: null }, options);
  if (none || nodes === undefined || nodeTime === undefined) {
    throw new InputError("give both --nodes and --node-time, or --none alone");
  }
  return change(name, { allowance: { nodes, nodeTimeMs: nodeTime } }, options);
}

async function renewToken(name: string | undefined, options: ClientOptions): Promise<void> {
  const berth = await connect(options);
  const me = await berth.me();
  const renewed = await berth.newToken(name ?? me.name);
  await report(options, renewed, renewed.token);
  if (renewed.user.name === me.name) await replaceOwnToken(options, renewed.token);
}

/** The token that this command came in with has just stopped working, and so has any saved copy of it. */
async function replaceOwnToken(options: ClientOptions, token: string): Promise<void> {
  const { BERTH_TOKEN } = process.env;
  const login = savedLogin();
  const file = localPaths().adminToken;
  const localToken = readIfThere(file)?.trim();
  const old = BERTH_TOKEN?.trim() || ((await configuredServer(options, login)) ? login?.token : localToken);
  if (login && login.token === old) saveLogin({ ...login, token });
  if (localToken && localToken === old) writePrivately(file, `${token}\n`);
  if (BERTH_TOKEN) inform("the token in BERTH_TOKEN no longer works; put this one in its place");
}

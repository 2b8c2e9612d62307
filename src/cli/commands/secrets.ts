import { isUtf8 } from "node:buffer";
import type { Command } from "commander";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { SecretView } from "../../model/wire/views.ts";
import { localTime } from "../../wording/values.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { inputName, readInput } from "../input/files.ts";
import { report, safe } from "../terminal/output.ts";
import { askHidden } from "../terminal/standard-streams.ts";
import { type Column, printTable } from "../terminal/table.ts";

const COLUMNS: Column<SecretView>[] = [
  { title: "SECRET", value: (secret) => secret.name },
  { title: "SET", value: (secret) => localTime(secret.setAt) },
];

export function register(program: Command): void {
  const secret = program.command("secret").description("set, list or remove your secrets");
  clientCommand(secret, "set <name>", "store a value, typed unseen or read from standard input")
    .option("--file <file>", "take the value from this file, byte for byte")
    .action(async (name: string, options: ClientOptions & { file?: string }) => {
      const value = await readValue(name, options.file);
      const berth = await connect(options, { start: true });
      const stored = await berth.setSecret(name, value);
      await report(options, stored, `secret ${name} is set for tasks that start from now on`);
    });
  clientCommand(secret, "list", "list the names of your secrets").action(async (options: ClientOptions) => {
    const secrets = await (await connect(options)).secrets();
    await report(options, secrets, () => printTable(secrets, COLUMNS, "No secrets yet. Try: berth secret set NAME"));
  });
  clientCommand(secret, "remove <name>", "remove a secret").action(async (name: string, options: ClientOptions) => {
    await report(options, await (await connect(options)).removeSecret(name), `secret ${name} is removed`);
  });
}

/** Never from an argument, which every user of the machine can see. */
async function readValue(name: string, file: string | undefined): Promise<string> {
  const value =
    file === undefined && process.stdin.isTTY ? await askHidden(`${safe(name)}: `) : await readText(file ?? "-");
  // `echo` ends its line, and nobody means that as part of a password.
  const meant = file === undefined ? value.replace(/\r?\n$/, "") : value;
  if (meant === "") throw new InputError(`the value is empty, so ${name} was not set`);
  return meant;
}

/** A value is passed on byte for byte, so it is checked and not decoded. */
async function readText(path: string): Promise<string> {
  const bytes = await readInput(path, LIMITS.secretBytes);
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString();
  throw new InputError(`${inputName(path)} is not UTF-8 text, which a variable's value must be; encode it with base64`);
}

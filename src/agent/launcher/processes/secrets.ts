import type { SecretText } from "../../../model/job/environment-spec.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { Unstartable } from "./unstartable.ts";

/** The result belongs in a task's environment or a private file: never in arguments, the journal or a message. */
export function revealSecrets(text: SecretText, { order }: Launch): string {
  const reveal = (name: string): string => {
    const value = order.secrets[name];
    if (typeof value !== "string") {
      throw new Unstartable(`the secret ${name} is not set, or cannot be read; set it with: berth secret set ${name}`);
    }
    if (value.includes("\0")) throw new Unstartable(`the secret ${name} holds a NUL character, which no variable can`);
    return value;
  };
  return text.map((piece) => (typeof piece === "string" ? piece : reveal(piece.secret))).join("");
}

export function secretVariables(launch: Launch): Record<string, string> {
  const entries = Object.entries(launch.payload.secretEnv ?? {});
  return Object.fromEntries(entries.map(([name, text]) => [name, revealSecrets(text, launch)]));
}

import { EXIT, exit } from "./exit.ts";
import { note } from "./output.ts";

export async function askHidden(question: string): Promise<string> {
  const { createInterface } = await import("node:readline");
  // With no output to echo to, nothing that is typed shows.
  const reader = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(question);
  return new Promise((resolve) => {
    reader.once("SIGINT", () => exit(EXIT.interrupted));
    reader.once("close", () => resolve(""));
    reader.once("line", (line) => {
      resolve(line);
      reader.close();
      note("");
    });
  });
}

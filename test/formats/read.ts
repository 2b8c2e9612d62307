import { expect } from "vitest";
import { readDocuments } from "../../src/formats/read.ts";
import { InputError } from "../../src/model/refusal.ts";

export function read(content: string | Uint8Array) {
  return readDocuments(typeof content === "string" ? Buffer.from(content) : content, {
    fileName: "f.yml",
    env: { TOKEN: "from outside" },
    nowMs: Date.parse("2027-01-01T12:00:00Z"),
    timeZone: "Europe/Stockholm",
  });
}

/** What a file's only document means. */
export function meaning(content: string | Uint8Array): Record<string, unknown> {
  const { documents } = read(content);
  expect(documents).toHaveLength(1);
  return documents[0]!.type === "queues" ? documents[0]!.config : documents[0]!.spec;
}

export function refusal(content: string | Uint8Array): string {
  try {
    return `accepted as ${JSON.stringify(read(content))}`;
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return (error as Error).message;
  }
}

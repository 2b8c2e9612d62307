import { expect } from "vitest";
import { readDocuments } from "../../src/formats/read.ts";
import type { ReadContext } from "../../src/formats/syntax/context.ts";
import { InputError } from "../../src/model/base/refusal.ts";

export function read(content: string | Uint8Array, context: Partial<ReadContext> = {}) {
  return readDocuments(typeof content === "string" ? Buffer.from(content) : content, {
    fileName: "f.yml",
    env: { TOKEN: "from outside" },
    nowMs: Date.parse("2027-01-01T12:00:00Z"),
    timeZone: "Europe/Stockholm",
    ...context,
  });
}

/** What a file's only document means. */
export function specOf(content: string | Uint8Array, context?: Partial<ReadContext>): Record<string, unknown> {
  const { documents } = read(content, context);
  expect(documents).toHaveLength(1);
  const document = documents[0]!;
  if (document.type === "fleet") return { ...document.fleet };
  return document.type === "queues" ? document.config : document.spec;
}

export function refusal(content: string | Uint8Array, context?: Partial<ReadContext>): string {
  try {
    return `accepted as ${JSON.stringify(read(content, context))}`;
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return (error as Error).message;
  }
}

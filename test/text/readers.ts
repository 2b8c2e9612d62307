import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { configuredServer } from "../../src/cli/connection/connect.ts";
import { parseItems } from "../../src/cli/input/items.ts";
import { parseTable } from "../../src/cli/input/rows.ts";
import { IgnoreFile } from "../../src/client/transfers/ignore/ignore-file.ts";
import { readToken } from "../../src/platform/network/token-file.ts";
import { makeToken } from "../../src/platform/network/tokens.ts";
import { specOf } from "../formats/read.ts";
import { swf, traceOf } from "../replay/traces.ts";

/** A sample of one kind of file, and what its reader should make of it. */
interface Reader {
  sample: string;
  read(bytes: Buffer): unknown;
  expected: unknown;
  /** For a file that stays bytes: the result when the sample is in Latin-1. */
  ofLatin1?: unknown;
}

async function asFile(bytes: Buffer, read: (path: string, directory: string) => unknown): Promise<unknown> {
  const directory = mkdtempSync(join(tmpdir(), "berth-text-"));
  try {
    writeFileSync(join(directory, "file"), bytes);
    return await read(join(directory, "file"), directory);
  } finally {
    rmSync(directory, { recursive: true });
  }
}

const RAW = "caf\udce9";
const TOKEN = makeToken("join", "f".repeat(43), "s".repeat(43));

function script(header: string): Reader {
  const sample = `#!/bin/sh\n${header}\necho café\n`;
  const read = (bytes: Buffer) => (specOf(bytes).batch as { script: string }).script;
  return { sample, read, expected: sample, ofLatin1: sample.replace("café", RAW) };
}

export const READERS: Record<string, Reader> = {
  document: {
    sample: "type: task\ncommand: [echo, café]\n",
    read: (bytes) => specOf(bytes).command,
    expected: ["echo", "café"],
  },
  "Slurm script": script("#SBATCH -t 1"),
  "LoadLeveler script": script("# @ queue"),
  list: {
    sample: "a b\ncafé\n",
    read: (bytes) => parseItems(bytes, "list"),
    expected: ["a b", "café"],
    ofLatin1: ["a b", RAW],
  },
  table: {
    sample: "name,n\ncafé,1\n",
    read: (bytes) => parseTable(bytes, "table"),
    expected: { table: { columns: ["name", "n"], rows: [["café", "1"]] }, warnings: [] },
  },
  trace: {
    sample: `; Version: 2\n; café\n${swf(4, [[0, 10, 2, 20]])}`,
    read: (bytes) => traceOf(bytes).jobs.map(({ runMs }) => runMs),
    expected: [10_000],
    ofLatin1: [10_000],
  },
  "ignore file": {
    sample: ".env\ncafé\n",
    read: (bytes) =>
      asFile(bytes, (path, base) =>
        [".env", "café", RAW].filter((name) => IgnoreFile.read(path, base)?.ignores(join(base, name), false)),
      ),
    expected: [".env", "café"],
    ofLatin1: [".env", RAW],
  },
  "site file": {
    sample: "# The site's cluster.\nserver: https://café.example\n",
    read: (bytes) => asFile(bytes, (path) => configuredServer({}, undefined, path)),
    expected: "https://café.example",
  },
  // Its only letter beyond ASCII is the no-break space that a copy from a web page can bring.
  "token file": {
    sample: `\n${TOKEN}\u00a0\n`,
    read: (bytes) => asFile(bytes, (path) => readToken(path, "join")),
    expected: TOKEN,
  },
};

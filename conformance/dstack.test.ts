import { expect, test } from "vitest";
import { readDocuments } from "../src/formats/read.ts";
import { listShared, readShared } from "./shared.ts";

const NEEDS_A_CONTAINER = /^(image|docker|volumes|files|repos):/m;

test.each(listShared("samples/dstack"))("%s is read, or refused by the name of what it needs", (fileName) => {
  const bytes = readShared(`samples/dstack/${fileName}`);
  const text = bytes.toString();
  const env = Object.fromEntries([...text.matchAll(/^ *- (\w+)\b/gm)].map(([, name]) => [name, "set"]));
  const read = () => readDocuments(bytes, { fileName, env, nowMs: 0, timeZone: "UTC" });
  const type = /^type: (\S+)/m.exec(text)![1];
  const [, field] = NEEDS_A_CONTAINER.exec(text) ?? [];
  if (type !== "task") expect(read).toThrow(`type: not supported: ${type}`);
  else if (field) expect(read).toThrow(`${field}: not supported`);
  else expect(read().documents).toMatchObject([{ type, spec: { command: ["/bin/bash", "-c", expect.any(String)] } }]);
});

import { expect, test } from "vitest";
import { parse } from "yaml";
import { readDocuments } from "../src/formats/read.ts";
import type { ReadContext } from "../src/formats/syntax/context.ts";
import { listShared, readShared } from "./shared.ts";

const MEANINGLESS = ["model", "backends", "instance_types", "spot_policy", "placement", "startup_order"];

const samples = listShared("samples/dstack").map((fileName) => {
  const bytes = readShared(`samples/dstack/${fileName}`);
  const read = (context: Partial<ReadContext>) =>
    readDocuments(bytes, { fileName, env: {}, nowMs: 0, timeZone: "UTC", ...context });
  return { fileName, read, plain: parse(bytes.toString()) };
});

test.each(samples)("check accepts $fileName, and warns of what means nothing here", ({ read, plain }) => {
  const { documents, warnings } = read({ checkOnly: true });
  expect(documents).toMatchObject([{ type: plain.type }]);
  for (const name of MEANINGLESS.filter((field) => field in plain))
    expect(warnings).toContainEqual(expect.stringContaining(`: ${name}: ignored`));

  const document = documents[0]!;
  if (document.type === "fleet") expect(document.fleet).toMatchObject({ min: plain.nodes, max: plain.nodes });
  if (document.type !== "task" && document.type !== "service") return;
  const { container, service, python, nodes, env = {} } = document.spec;
  expect([container?.image, service?.port, nodes]).toEqual([plain.image, plain.port, plain.nodes]);
  expect(python).toBe(plain.python?.toString());
  expect(Object.keys(env)).toHaveLength(plain.env?.length ?? 0);
  if (container) expect(container.volumes?.length).toBe(plain.volumes?.length);
});

test.each(samples)("$fileName can be applied, unless it needs a cloud", ({ read, plain }) => {
  const env = Object.fromEntries((plain.env ?? []).map((name: string) => [name, "set"]));
  if (plain.type === "fleet") expect(() => read({ env })).toThrow("names no provider");
  else expect(read({ env }).documents).toHaveLength(1);
});

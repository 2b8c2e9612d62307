import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Cache } from "../../src/agent/transfers/cache.ts";
import { measure } from "../../src/platform/bundles/digest.ts";
import { pack } from "../../src/platform/bundles/pack.ts";
import { scan } from "../../src/platform/bundles/scan.ts";
import { unpack } from "../../src/platform/bundles/unpack.ts";
import { sha256 } from "../../src/platform/hash.ts";
import { archive, file, link, top } from "./archives.ts";

let dir: string;
const at = (path: string) => join(dir, path);
beforeEach(() => {
  dir = fs.mkdtempSync(join(tmpdir(), "berth-"));
  fs.mkdirSync(at("outside"));
});
afterEach(() => fs.rmSync(dir, { recursive: true }));

const LONG = `${"é".repeat(100)}/${"x\n".repeat(60)}`;

function plant(name: string, mode: number, order: (names: string[]) => string[]): void {
  for (const path of order(["a", "b/c", LONG])) {
    fs.mkdirSync(join(at(name), path, ".."), { recursive: true });
    fs.writeFileSync(join(at(name), path), path.repeat(5_000), { mode });
  }
  fs.writeFileSync(at(`${name}/empty`), "", { mode: 0o700 });
  fs.symlinkSync(LONG, at(`${name}/link`));
}

test("equal contents and modes make equal bundles, which come back whole and which tar can read", async () => {
  plant("one", 0o600, (names) => names);
  plant("two", 0o600, (names) => names.reverse());
  fs.utimesSync(at("two/a"), 1, 1);
  execFileSync("mkfifo", [at("two/pipe")]);
  const bundle = await measure(pack(await scan(at("one"))));
  expect(await measure(pack(await scan(at("two"))))).toEqual(bundle);

  await unpack(pack(await scan(at("one"))), { directory: dir, name: "deep/copy" });
  execFileSync("tar", ["-xC", dir], { input: await buffer(pack(await scan(at("one")))) });
  for (const copy of ["deep/copy", "content"]) expect(await measure(pack(await scan(at(copy))))).toEqual(bundle);
  fs.chmodSync(at("one/empty"), 0o600);
  expect(await measure(pack(await scan(at("one"))))).not.toEqual(bundle);
});

test.each<[string, () => Buffer]>([
  ["..", () => archive(top, file("content/../outside/x"))],
  ["a directory named ..", () => archive(top, { path: "content/../", type: "Directory" }, file("content/../x"))],
  ["an absolute name", () => archive(top, file(at("outside/x")))],
  ["another top entry", () => archive(file("outside/x"))],
  ["a file through a link", () => archive(top, link("content/l", at("outside")), file("content/l/x"))],
  [
    "a link as a directory",
    () => archive(top, link("content/l", "../outside"), { ...top, path: "content/l/" }, file("content/l/x")),
  ],
  [
    "a directory as a link",
    () => archive(top, { ...top, path: "content/l/" }, link("content/l", "../outside"), file("content/l/x")),
  ],
  ["a name twice", () => archive(top, link("content/f", "../outside/x"), file("content/f"))],
  ["a link on top", () => archive(link("content", "outside"), file("content/x"))],
  ["a hard link", () => archive(top, { path: "content/h", type: "Link", linkpath: at("outside") })],
  ["a device", () => archive(top, { path: "content/d", type: "CharacterDevice" })],
  ["no end", () => archive(top, file("content/x")).subarray(0, 1024)],
  ["no archive", () => Buffer.alloc(2048, "?")],
])("an archive with %s is refused, and writes nothing outside", async (_, bytes) => {
  await expect(unpack([bytes()], { directory: dir, name: "in" })).rejects.toThrow(/archive|link/);
  expect(fs.readdirSync(dir).filter((name) => name !== "in")).toEqual(["outside"]);
  expect(fs.readdirSync(at("outside"))).toEqual([]);
});

test("a file replaces a link, and one bundle's link does not lead the next astray", async () => {
  const first = archive(top, link("content/f", "../outside/x"), link("content/d", "../outside"));
  await unpack([first], { directory: dir, name: "in" });
  await unpack([archive(top, file("content/f"))], { directory: dir, name: "in" });
  expect(fs.lstatSync(at("in/f")).isFile()).toBe(true);
  await expect(unpack([archive(file("content"))], { directory: dir, name: "in/d/x" })).rejects.toThrow(/is a link/);
  expect(fs.readdirSync(at("outside"))).toEqual([]);
});

test("a node's cache fetches once, drops the least recently used, and takes no wrong bytes", async () => {
  const texts = new Map(["aaaa", "bbbb", "cccc"].map((text) => [sha256(text), text]));
  const source = vi.fn(async ({ blob }) => Readable.from([Buffer.from(texts.get(blob) ?? "wrong")]));
  source.mockRejectedValueOnce(new Error("no server"));
  const log = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const cache = new Cache(at("cache"), 8, source, log);
  const provide = (text: string) =>
    cache.provide({ attempt: 1, blob: sha256(text), to: at(text) }, new AbortController().signal);
  expect(await Promise.all(["aaaa", "aaaa"].map(provide))).toEqual([null, null]);
  for (const text of ["bbbb", "aaaa", "cccc"]) await provide(text);
  expect(source).toHaveBeenCalledTimes(4);
  expect(await provide("dddd")).toMatch(/does not match its hash/);
  expect(fs.readdirSync(at("cache")).sort()).toEqual([sha256("aaaa"), sha256("cccc")].sort());
  expect(fs.readFileSync(at("bbbb"), "utf8")).toBe("bbbb");
});

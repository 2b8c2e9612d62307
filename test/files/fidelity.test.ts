import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { looseLinks } from "../../src/platform/bundles/links.ts";
import { pack } from "../../src/platform/bundles/pack.ts";
import { type ScanOptions, scan } from "../../src/platform/bundles/scan.ts";
import { encodeHeader, readHeader } from "../../src/platform/bundles/tar.ts";
import { type UnpackOptions, unpack } from "../../src/platform/bundles/unpack.ts";
import { ByteReader } from "../../src/platform/streams/byte-reader.ts";
import { archive, file, top } from "./archives.ts";
import { modeOf, plant, unprivileged, useDirectory } from "./trees.ts";

const at = useDirectory();

async function copy(from: string, name: string, options: ScanOptions & UnpackOptions = {}) {
  await unpack(pack(await scan(at(from), options)), { directory: at(), name }, options);
}

function chmodAll(modes: Record<string, string>) {
  for (const [name, mode] of Object.entries(modes)) fs.chmodSync(at(`in/${name}`), mode);
}
const modesIn = (top: string, names: object) =>
  Object.fromEntries(Object.keys(names).map((name) => [name, modeOf(at(`${top}/${name}`))]));

test.each([0o077, 0o000])("modes are kept under the umask %d, and read-only things are replaced", (umask) =>
  unprivileged(async () => {
    plant(at("in"), { key: "1", shared: "", run: "", fixed: "1", "own/a": "", "locked/deep/a": "1", setuid: "" });
    const modes = { key: "600", shared: "640", run: "755", fixed: "444", own: "700", "locked/deep": "555" };
    const all = { ...modes, locked: "555", ".": "555" };
    chmodAll({ ...all, setuid: "6755" });
    const earlier = process.umask(umask);
    try {
      await copy("in", "out");
      fs.writeFileSync(at("in/locked/deep/a"), "2");
      await copy("in", "out");
      await copy("in/key", "out/locked/key");
    } finally {
      process.umask(earlier);
    }
    expect(modesIn("out", all)).toEqual(all);
    expect(modeOf(at("out/setuid"))).toBe("755");
    expect(["deep/a", "key"].map((name) => fs.readFileSync(at(`out/locked/${name}`), "utf8"))).toEqual(["2", "1"]);
  }),
);

test("a top directory that exists keeps its mode, and what was private stays so", async () => {
  plant(at("in"), { secret: "new", "sub/a": "" });
  chmodAll({ ".": "700", secret: "644", sub: "700" });
  plant(at("out"), { secret: "old", "sub/b": "" });
  fs.chmodSync(at("out"), 0o2775);
  fs.chmodSync(at("out/secret"), 0o600);
  await copy("in", "out");
  await copy("in", "");
  await copy("in", "out/new");
  expect(["out", "out/secret", "out/sub", "", "out/new"].map((name) => modeOf(at(name)))).toEqual([
    "2775",
    "600",
    "700",
    "777",
    "2700",
  ]);
});

test("for a container of another account, all may read what the owner may", async () => {
  plant(at("in"), { key: "", "own/run": "" });
  chmodAll({ key: "600", own: "700", "own/run": "500" });
  await copy("in", "out", { readableByAll: true });
  const expected = { key: "644", own: "755", "own/run": "555" };
  expect(modesIn("out", expected)).toEqual(expected);
});

test("times are kept to the millisecond where they are asked for", async () => {
  plant(at("in"), { "a.c": "", "a.o": "" });
  fs.utimesSync(at("in/a.c"), 1, 1_700_000_000.75);
  fs.utimesSync(at("in/a.o"), 1, 1_700_000_000.25);
  await copy("in", "timed", { times: true });
  await copy("in", "plain");
  execFileSync("tar", ["-xC", at()], { input: await buffer(pack(await scan(at("in"), { times: true }))) });
  const times = (top: string) => ["a.c", "a.o"].map((name) => fs.statSync(at(`${top}/${name}`)).mtimeMs);
  for (const top of ["timed", "content"]) expect(times(top)).toEqual([1_700_000_000_750, 1_700_000_000_250]);
  expect(Math.min(...times("plain"))).toBeGreaterThanOrEqual(fs.statSync(at("in")).mtimeMs);
});

test("odd names, empty directories and hard links arrive, however the stream is cut", async () => {
  const names = [Buffer.from("caf\xe9", "latin1"), "new\nline", "é".repeat(127), "back\\slash", "-rf", " ", "..."];
  const within = (top: string, name: string | Buffer) => Buffer.concat([Buffer.from(at(`${top}/`)), Buffer.from(name)]);
  fs.mkdirSync(at("in/empty"), { recursive: true });
  for (const name of names) fs.writeFileSync(within("in", name), name);
  fs.linkSync(at("in/-rf"), at("in/hard"));
  fs.symlinkSync(names[0]!, at("in/link"));
  const listing = await scan(at("in"), { times: true });
  const bytes = await buffer(pack(listing));
  expect(bytes.length).toBe(listing.bytes);
  const pieces = Array.from({ length: bytes.length / 7 + 1 }, (_, piece) => bytes.subarray(piece * 7, piece * 7 + 7));
  await unpack(pieces, { directory: at(), name: "out" });
  for (const name of names) expect(fs.readFileSync(within("out", name))).toEqual(Buffer.from(name));
  expect(fs.readdirSync(at("out/empty"))).toEqual([]);
  expect(fs.readFileSync(at("out/hard"), "utf8")).toBe("-rf");
  expect(fs.readFileSync(at("out/link"))).toEqual(names[0]);
});

test.each(["gnu", "pax", "ustar"])("an archive that tar wrote in the %s format unpacks", async (format) => {
  const name = `${"d".repeat(90)}/${"f".repeat(90)}`;
  plant(at("content"), { [name]: "text" });
  await unpack([execFileSync("tar", ["-cC", at(), `--format=${format}`, "content"])], { directory: at(), name: "out" });
  expect(fs.readFileSync(at(`out/${name}`), "utf8")).toBe("text");
});

test("an archive that ends between two entries is refused", async () => {
  const cut = archive(top, file("content/a"), file("content/b")).subarray(0, 3 * 512);
  await expect(unpack([cut], { directory: at(), name: "out" })).rejects.toThrow("cut short");
});

test("a scan names what it cannot read or carry, and packs the rest", () =>
  unprivileged(async () => {
    plant(at("in"), { fine: "", closed: "", "shut/a": "", "skipped/a": "" });
    chmodAll({ closed: "000", shut: "000", skipped: "000" });
    const server = createServer().listen(at("in/socket"));
    await once(server, "listening");
    execFileSync("mkfifo", [at("in/pipe")]);
    const listing = await scan(at("in"), { include: (name) => name !== "skipped" });
    server.close();
    expect(listing).toMatchObject({
      entries: [{ name: "" }, { name: "fine" }],
      unreadable: ["closed", "shut"].map((name) => ({ name, cause: "permission denied" })),
      special: ["pipe", "socket"].map((name) => ({ name, kind: name })),
    });
    expect((await buffer(pack(listing))).length).toBe(listing.bytes);
  }));

test.each<[string, (path: string) => void]>([
  ["grown", (path) => fs.appendFileSync(path, "more")],
  ["been rewritten", (path) => fs.writeFileSync(path, "new")],
  ["gone", (path) => fs.rmSync(path)],
])("a file that has %s since the scan changes the stamp and fails the packing", async (_, change) => {
  plant(at("in"), { "sub/a": "old" });
  fs.utimesSync(at("in/sub/a"), 1, 1);
  const listing = await scan(at("in"));
  expect((await scan(at("in"))).stamp).toBe(listing.stamp);
  change(at("in/sub/a"));
  expect((await scan(at("in"))).stamp).not.toBe(listing.stamp);
  await expect(buffer(pack(listing))).rejects.toThrow('"sub/a": ');
});

test("the links whose targets are not in the bundle are found", async () => {
  plant(at(), { "in/sub/a": "", data: "" });
  const sound = { file: "sub/a", "sub/up": "..", twice: "sub/up/sub/./a" };
  const loose = { absolute: at("in/sub/a"), dangling: "no", loop: "loop", out: "../data", via: "sub/up/.." };
  for (const [name, target] of Object.entries({ ...sound, ...loose })) fs.symlinkSync(target, at(`in/${name}`));
  expect(looseLinks(await scan(at("in"))).map(({ name }) => name)).toEqual(Object.keys(loose));
});

test("runs of zeros become holes", async () => {
  const content = Buffer.alloc(16 * 2 ** 20);
  content.write("middle", 5_000_000);
  plant(at(), { in: content });
  await copy("in", "out");
  expect(fs.readFileSync(at("out")).equals(content)).toBe(true);
  expect(fs.statSync(at("out")).blocks * 512).toBeLessThan(2 ** 20);
});

test.each([2 ** 33 - 1, 2 ** 33, 2 ** 42 - 1])("a header holds the size %d, for tar too", async (size) => {
  const header = encodeHeader({ path: "content", type: "File", mode: 0o644, size, mtimeMs: 0 });
  expect((await readHeader(new ByteReader([header], () => new Error())))?.size).toBe(size);
  expect(execFileSync("sh", ["-c", "tar -tv 2>/dev/null; true"], { input: header }).toString()).toContain(` ${size} `);
});

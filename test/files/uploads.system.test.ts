import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import type { Berth, Bundle } from "../../src/client/index.ts";
import { LIMITS } from "../../src/model/base/limits.ts";
import { TestCluster } from "../support/cluster.ts";
import { expectClearError, outputOf, range, submit } from "../support/stories.ts";
import { modeOf, plant, unprivileged } from "./trees.ts";

const c = new TestCluster();
const at = (path: string) => c.sandbox.path(path);
const berth = (directory: string, ...args: string[]) => c.launch(args, { cwd: at(directory) }).done;
const sh = (script: string) => ["sh", "-ec", script];
const blobFile = ({ blob }: Bundle) => at(`blobs/${blob.slice(0, 2)}/${blob}`);
const LIST = "echo $(find . -type f | LC_ALL=C sort)";

/** Counts what passes between `metered` and the server, in both directions. */
const wire = { bytes: 0, requests: 0 };
let metered: Berth;

beforeAll(async () => {
  vi.stubEnv("XDG_CACHE_HOME", at("cache"));
  await c.start({ blobs: at("blobs"), agents: { n1: {} } });
  const meter = createServer((near) => {
    const far = connect(c.server.port, "127.0.0.1");
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) {
      socket.on("error", () => near.destroy());
      socket.on("data", (piece) => {
        wire.bytes += piece.length;
        if (piece.includes(" /v1/uploads/")) wire.requests++;
      });
    }
  }).listen(0, "127.0.0.1");
  await once(meter, "listening");
  c.defer(() => meter.close());
  metered = c.client({ server: `http://127.0.0.1:${(meter.address() as AddressInfo).port}` });
});
afterAll(async () => {
  vi.unstubAllEnvs();
  await c.destroy();
});

async function send(path: string) {
  Object.assign(wire, { bytes: 0, requests: 0 });
  return { bundle: await metered.upload(at(path)), ...wire };
}

async function printedWith(bundle: Bundle, script: string) {
  const id = await submit(c.admin, { command: sh(script), uploads: [{ ...bundle, path: "." }] });
  return (await outputOf(c.admin, id)).get(0)?.stdout;
}

function damage(path: string) {
  const fd = fs.openSync(path, "r+");
  fs.writeSync(fd, "damage", fs.readFileSync(path).indexOf("precious"));
  fs.closeSync(fd);
}

test("ignored files stay behind and are named, unless they are asked for", async () => {
  plant(at("repo"), { ".gitignore": ".env\n.venv/\n", ".git/HEAD": "", ".env": "", ".venv/x": "", code: "" });
  expect(await berth("repo", "run", "--upload", ".", "--", ...sh(LIST))).toEqual({
    code: 0,
    stdout: "./.gitignore ./code\n",
    stderr: `berth: ignored files in ${at("repo")} stay behind: .env, .git/, .venv/; --no-ignore sends them\n`,
  });
  const named = ["--upload", ".", "--upload", ".env", "--upload", ".venv"];
  expect(await berth("repo", "run", ...named, "--", ...sh(LIST))).toMatchObject({
    stdout: "./.env ./.gitignore ./.venv/x ./code\n",
    stderr: expect.stringContaining("stay behind: .git/;"),
  });
  const all = "./.env ./.git/HEAD ./.gitignore ./.venv/x ./code\n";
  expect(await berth("repo", "run", "--no-ignore", "--upload", ".", "--", ...sh(LIST))).toEqual({
    code: 0,
    stdout: all,
    stderr: "",
  });
  expect(await printedWith(await c.admin.upload(at("repo"), { ignore: false }), LIST)).toBe(all);
  const warned = once(process, "warning");
  expect(await printedWith(await c.admin.upload(at("repo")), LIST)).toBe("./.gitignore ./code\n");
  expect((await warned)[0].message).toContain(".env, .git/, .venv/; `ignore: false` sends them");
});

test("a named directory's ignored files stay behind and are named, even if it has no others", async () => {
  plant(at("repo"), { ".gitignore": ".env\n*.pt\ndata/\n", ".git/HEAD": "" });
  plant(at("repo"), { "data/.env": "", "data/a": "", "checkpoints/a.pt": "" });
  const line = (name: string, left: string) =>
    `berth: ignored files in ${at(`repo/${name}`)} stay behind: ${left}; --no-ignore sends them\n`;
  expect(await berth("repo", "run", "--upload", "data", "--upload", "checkpoints", "--", ...sh(LIST))).toEqual({
    code: 0,
    stdout: "./data/a\n",
    stderr: line("data", ".env") + line("checkpoints", "a.pt"),
  });
});

test.each([
  ["submit", `type: task\nfiles: [.]\ncommands: ['echo $(ls)']`],
  ["apply", `type: task\nfiles: [.]\ncommands: ['echo $(ls)']`],
  ["submit", `type: workflow\nsteps:\n  - { name: one, files: [.], commands: ['echo $(ls)'] }`],
])("berth %s heeds ignore files and --no-ignore for %j", async (command, text) => {
  plant(at("described"), { "job.yaml": text, ".dstackignore": "secret\n", secret: "" });
  const printed = async (...flags: string[]) => {
    const { stdout } = await berth("", command, ...flags, "-f", "described/job.yaml");
    return [...(await outputOf(c.admin, Number(stdout))).values()].map(({ stdout }) => stdout);
  };
  expect(await Promise.all([printed(), printed("--no-ignore")])).toEqual([["job.yaml\n"], ["job.yaml secret\n"]]);
});

test("modes travel both ways, and times to the task", async () => {
  plant(at("modes/in"), { key: "", "locked/a.c": "", "locked/a.o": "" });
  fs.chmodSync(at("modes/in/key"), 0o600);
  fs.utimesSync(at("modes/in/locked/a.o"), 1, 1_700_000_000.1);
  fs.utimesSync(at("modes/in/locked/a.c"), 1, 1_700_000_000.2);
  fs.chmodSync(at("modes/in/locked"), 0o750);
  const script = `stat -c %a in/key in/locked; find in -name a.c -newer in/locked/a.o
    mkdir -m 700 out; touch out/key out/shared; chmod 600 out/key; chmod 664 out/shared`;
  const result = await berth("modes", "run", "--upload", "in", "--download", "out", "--", ...sh(script));
  expect(result).toMatchObject({ code: 0, stdout: "600\n750\nin/locked/a.c\n" });
  expect(["", "key", "shared"].map((name) => modeOf(at(`modes/out/${name}`)))).toEqual(["700", "600", "664"]);
});

test("pipes and loose links are named before the job starts", async () => {
  plant(at("odd"), { "src/code": "", "data/x": "x" });
  execFileSync("mkfifo", [at("odd/src/new\nline")]);
  fs.symlinkSync("../data", at("odd/src/data"));
  const alone = await berth("odd", "submit", "--upload", "src", "--", "true");
  expect(alone.stderr).toMatch(/cannot be sent: new\\nline \(a pipe\)\n.*what they point to: data -> \.\.\/data\n$/);
  const both = await berth("odd", "run", "--upload", "src", "--upload", "data", "--", "cat", "src/data/x");
  expect(both).toMatchObject({ stdout: "x", stderr: expect.not.stringContaining("->") });
});

test("an unreadable file, or too large a one, refuses the upload", async () => {
  plant(at("closed"), { "sub/secret": "" });
  fs.chmodSync(at("closed/sub/secret"), 0);
  await c.admin.upload(c.sandbox.write("warm-up", ""));
  await unprivileged(() =>
    expect(c.admin.upload(at("closed"), { ignore: false })).rejects.toThrow('"sub/secret": permission denied'),
  );
  fs.truncateSync(c.sandbox.write("huge", ""), LIMITS.bundleBytes);
  expectClearError(await c.berth("submit", "--upload", "huge", "--", "true"), 2, /huge: it is larger than the limit/);
});

test("a file that changes while it is sent is named", async () => {
  plant(at("busy"), { a: randomBytes(2_000_000), log: "" });
  const onProgress = () => fs.appendFileSync(at("busy/log"), "x");
  await expect(c.admin.upload(at("busy"), { onProgress })).rejects.toThrow('"log": it changed');
});

test("after an edit only what changed is sent, on the next day too", async () => {
  const text = (lines: number) =>
    randomBytes(lines * 30)
      .toString("base64")
      .replace(/.{40}/g, "$&\n");
  const table = text(500_000);
  const sources = Object.fromEntries(range(1, 3_000).map((n) => [`src/${n % 30}/${n}.py`, text(40)]));
  plant(at("big"), { ...sources, "table.csv": table });
  const first = await send("big");
  expect(first.bytes).toBeGreaterThan(first.bundle.bytes);
  expect(await send("big")).toMatchObject({ bundle: first.bundle, requests: 1 });

  fs.appendFileSync(at("big/src/0/1500.py"), "edited\n");
  const edited = await send("big");
  expect(await printedWith(edited.bundle, "tail -1 src/0/1500.py; ls src/* | grep -c py")).toBe("edited\n3000\n");

  const yesterday = new Date(Date.now() - 30 * 3_600_000);
  for (const name of fs.readdirSync(at("blobs"), { recursive: true }))
    fs.utimesSync(at(`blobs/${name}`), yesterday, yesterday);
  await expect(printedWith(edited.bundle, "true")).rejects.toThrow("have not uploaded");
  const unchanged = await send("big");
  plant(at("big"), { "table.csv": `header\n${table}` });
  const shifted = await send("big");
  expect(await printedWith(shifted.bundle, "head -1 table.csv; wc -l <table.csv")).toBe("header\n500001\n");

  for (const { bytes, requests } of [edited, unchanged, shifted]) {
    expect(bytes).toBeLessThan(first.bytes / 50);
    expect(requests).toBe(3);
  }
});

test.each<[string, (bundle: Bundle) => void]>([
  ["the base is gone", (bundle) => fs.rmSync(blobFile(bundle))],
  ["the base is damaged", (bundle) => damage(blobFile(bundle))],
  ["the base is cut short", (bundle) => fs.truncateSync(blobFile(bundle), 1000)],
  [
    "this machine's record of it is damaged",
    () => {
      for (const name of fs.readdirSync(at("cache/berth/uploads")))
        fs.truncateSync(at(`cache/berth/uploads/${name}`), 99);
    },
  ],
])("all is sent when %s", async (_, harm) => {
  plant(at("harmed"), { a: "precious", big: randomBytes(1_000_000), z: "" });
  harm((await send("harmed")).bundle);
  plant(at("harmed"), { z: " edit" });
  const { bundle, bytes } = await send("harmed");
  expect(bytes).toBeGreaterThan(bundle.bytes);
  expect(await printedWith(bundle, "cat a z")).toBe("precious edit");
});

test("an upload that a job has found damaged on the server is sent again", async () => {
  const bundle = await c.admin.upload(plant(at("rotten"), { a: "precious" }));
  damage(blobFile(bundle));
  expect(await printedWith(bundle, "cat a")).toBeUndefined();
  expect(await printedWith(await c.admin.upload(at("rotten")), "cat a")).toBe("precious");
});

test("a bundle is a base for its sender alone", async () => {
  const [ada, bob] = [await c.addUser("ada"), await c.addUser("bob")];
  const { blob, bytes } = await ada.upload(c.sandbox.write("adas", "ada's"));
  const call = (token: string, path: string, init = {}) =>
    fetch(`${c.server.url}/v1/uploads/${blob}${path}`, { ...init, headers: { authorization: `Bearer ${token}` } });
  const { proof } = (await (await call(ada.token, "")).json()) as { proof: string };
  const body = Buffer.alloc(18);
  body.writeUIntBE(bytes, 6, 6);
  const copyAs = async (token: string, proof: string) =>
    (await call(token, `/delta?bytes=${bytes}&base=${blob}&proof=${proof}`, { method: "PUT", body })).status;
  expect([await copyAs(bob.token, proof), await copyAs(ada.token, ""), await copyAs(ada.token, proof)]).toEqual([
    404, 404, 200,
  ]);
  expect(await (await call(bob.token, "")).json()).toEqual({ stored: false });
});

test("a node fetches again what has been damaged in its cache", async () => {
  const bundle = await c.admin.upload(plant(at("cached"), { a: "precious" }));
  expect(await printedWith(bundle, "cat a")).toBe("precious");
  damage(at(`nodes/n1/cache/${bundle.blob}`));
  expect(await printedWith(bundle, "cat a")).toBe("precious");
  expect(c.agent("n1").log()).toContain("the cached copy of a file is damaged");
});

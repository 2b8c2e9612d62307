import { appendFileSync, copyFileSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/platform/hash.ts";
import { keyId, SecretsKey } from "../../src/server/startup/secrets-key.ts";
import { Sandbox } from "../support/sandbox.ts";
import { attemptsOf, expectClearError, nodeReaches, outputOf, story, submit } from "../support/stories.ts";

const VALUE = "correct horse $(battery) 'staple' é";

/** Prints the secret's hash, so that the value itself is in no output. */
const USER = { command: ["sh", "-c", 'printf %s "$P" | sha256sum'], secretEnv: { P: [{ secret: "PASSWORD" }] } };

async function hashSeenBy(client) {
  return (await outputOf(client, await submit(client, USER))).get(0)?.stdout.slice(0, 64);
}

test("a sealed secret opens only with its key, for its user, under its name, and unchanged", () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.destroy());
  const key = new SecretsKey(sandbox.write("keys", "older\nnewer\n"), keyId("newer"));
  const owned = { user: "ann", name: "A" };
  const [{ sealed, digest }, again] = [key.seal(owned, VALUE), key.seal(owned, VALUE)];
  expect(key.open({ ...owned, sealed })).toBe(VALUE);
  expect([again.sealed === sealed, again.digest === digest]).toEqual([false, true]);

  const [id, nonce, text, tag] = sealed.split(".");
  const forgeries = [
    [id, nonce, text.slice(4), tag],
    [id, nonce, text, tag.slice(0, 6)],
    [keyId("older"), nonce, text, tag],
    [id],
    [],
  ];
  for (const parts of forgeries) expect(key.open({ ...owned, sealed: parts.join(".") })).toBeNull();
  expect(key.open({ user: "bob", name: "A", sealed })).toBeNull();
  expect(key.open({ user: "ann", name: "B", sealed })).toBeNull();
});

story(
  "a secret reaches its owner's tasks, and nothing that Berth stores or shows",
  { agents: { n1: {} } },
  async (c) => {
    const set = (input, ...args) => c.launch(["secret", "set", ...args], { input }).done;
    const shown = [await set(`${VALUE}\n`, "PASSWORD")];
    expect(await hashSeenBy(c.admin)).toBe(sha256(VALUE));
    await expect((await c.addUser("ann")).submit(USER)).rejects.toThrow("you have no secret PASSWORD");

    const backup = c.sandbox.path("backup");
    for (const args of [["secret", "list"], ["show", "1", "--json"], ["events"], ["backup", backup]])
      shown.push(await c.berth(...args));
    expect(shown.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
    expect(shown[1].stdout).toContain("PASSWORD");
    const files = [c.server.dataDir, c.agent("n1").dataDir]
      .flatMap((directory) => readdirSync(directory, { recursive: true }).map((name) => join(directory, name)))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
    const stored = [gunzipSync(readFileSync(backup)), ...files.map((path) => readFileSync(path))].join();
    expect(stored).toContain('"secret.set"');
    const everything = JSON.stringify([shown, await c.admin.spec(1), c.logs(10_000)]) + stored;
    const guessable = sha256(`PUT /v1/secrets/PASSWORD ${sha256(JSON.stringify({ value: VALUE }))}`);
    expect(["correct horse", guessable].filter((text) => everything.includes(text))).toEqual([]);

    await set("", "PASSWORD", "--file", c.sandbox.write("pem", "two\nlines\n"));
    expect(await hashSeenBy(c.admin)).toBe(sha256("two\nlines\n"));
    expectClearError(await set("", "EMPTY"), 2, /the value is empty/);
    expectClearError(await set("a\0b", "BINARY"), 2, /is not UTF-8 text/);
    await expect(c.admin.setSecret("no name", "x")).rejects.toThrow("must be letters");
    await expect(c.admin.setSecret("LARGE", "é".repeat(40_000))).rejects.toThrow("at most 65536 bytes");
    expect((await c.berth("secret", "remove", "PASSWORD")).code).toBe(0);
    expect(await c.admin.secrets()).toEqual([]);
  },
);

story("without the key secrets fail clearly, until it is put back", { agents: { n1: {} } }, async (c) => {
  const [path, kept, backup] = [
    join(c.server.dataDir, "secrets.key"),
    c.sandbox.path("kept"),
    c.sandbox.path("backup"),
  ];
  await c.admin.setSecret("PASSWORD", VALUE);
  await c.berth("backup", backup);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(gunzipSync(readFileSync(backup)).includes(readFileSync(path, "utf8").trim())).toBe(false);
  copyFileSync(path, kept);

  await c.server.stop();
  rmSync(path);
  await c.server.start();
  expect(c.server.log()).toContain("copy secrets.key");
  await expect(c.admin.setSecret("OTHER", "x")).rejects.toThrow("lacks the cluster's secrets.key");

  await c.server.stop();
  const restored = await c.sandbox.run(["restore", backup, "--data-dir", c.server.dataDir, "--force"]);
  expect(restored).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("the key of 1 of the secrets is missing"),
  });
  await c.server.start();
  await nodeReaches(c, "n1", "ready");
  await c.admin.setSecret("OTHER", "x");
  const failed = await c.admin.wait(await submit(c.admin, USER));
  expect(await attemptsOf(c.admin, failed.id)).toMatchObject([
    { reason: "unstartable", message: expect.stringContaining("PASSWORD") },
  ]);

  appendFileSync(path, readFileSync(kept));
  expect(await hashSeenBy(c.admin)).toBe(sha256(VALUE));
});

import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { makeToken, randomSecret } from "../../src/platform/network/tokens.ts";
import { runCommand } from "../../src/server/provisioner/providers/run-command.ts";
import { isAlive, signal } from "../support/pids.ts";
import { until } from "../support/until.ts";

const scratch = mkdtempSync(join(tmpdir(), "berth-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const env = { PATH: process.env.PATH, TOKEN: makeToken("join", randomSecret()) };
const run = (command: string[], limitMs = 60_000) => runCommand({ verb: "list", command, env, limitMs, scratch });
const failure = (...args: Parameters<typeof run>) => run(...args).then(String, (error) => error.message);

test.each([
  ["exit 3", "exited with 3"],
  ["kill -TERM $$", "was killed by SIGTERM"],
  ["seq 1000 >&2; exit 1", "exited with 1: 996 997 998 999 1000"],
  ["printf 'a\\0\\033b\\r\\nc' >&2; exit 1", "exited with 1: a b c"],
  ['echo "sent $TOKEN" >&2; exit 1', "exited with 1: sent berth.join.…"],
  ["head -c 17000000 /dev/zero", "printed more than 16MiB"],
])("%s is reported as: %s", async (script, words) => {
  expect(await failure(["sh", "-c", script])).toBe(`the list command ${words}`);
  expect(readdirSync(scratch)).toEqual([]);
});

test("a program that is missing is named", async () => {
  expect(await failure(["no-such-cli"])).toBe("the list command cannot be run: the server has no program no-such-cli");
});

test("what a command leaves running is not waited for, unless it overruns: then all of it is killed", async () => {
  const survivor = Number(await run(["sh", "-c", "sleep 600 & echo $!"]));
  expect(isAlive(survivor)).toBe(true);
  signal(survivor, "SIGKILL");

  const words = await failure(["sh", "-c", "sleep 600 & echo $! >&2; wait"], 1000);
  const [, child] = /^the list command did not finish within 1s: (\d+)$/.exec(words);
  await until(() => !isAlive(Number(child)));
});

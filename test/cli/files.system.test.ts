// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test use that syntax.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { story } from "../support/stories.ts";
import { credentials, jsonOf, newSandbox, stdoutOf } from "./shared.ts";

const IN_IMAGE = "type: task\nimage: nowhere/none\nenv: ['WORD=${{ secrets.word }}']\ncommands: [echo $WORD]";

test("a cloud's fleet passes check with a warning, and apply refuses it before it starts anything", async () => {
  const sandbox = newSandbox();
  sandbox.write("f.yml", "type: fleet\nname: cloud\nnodes: 2");
  const checked = await sandbox.run(["check", "-f", "f.yml"]);
  expect(checked).toMatchObject({ code: 0, stdout: expect.stringMatching(/provider +none/) });
  expect(checked.stderr).toMatch(/names no provider.*apply refuse.*\n.*blocks: shared/);
  const applied = await sandbox.run(["apply", "-f", "f.yml"]);
  expect(applied).toMatchObject({ code: 2, stderr: expect.stringContaining("f.yml:1: the fleet names no provider") });
  expect(readdirSync(sandbox.env.HOME!)).toEqual([]);
});

test("--image and --fleet override a file, groups too", async () => {
  const sandbox = newSandbox();
  sandbox.write("f.yml", "type: task\nimage: one\ngroups: [{commands: [a], fleets: [old]}]");
  const { documents } = await jsonOf(
    sandbox.run(["check", "--json", "-f", "f.yml", "--image", "two", "--fleet", "a,b"]),
  );
  expect(documents[0].spec).toMatchObject({ container: { image: "two" }, groups: [{ fleets: ["a", "b"] }] });
});

test.each([
  [["--image=--privileged"], "an image's name"],
  [["--fleet", ","], "A fleet's name"],
  [["--image", "a", "--no-containers"], "cannot be used with"],
])("%j is bad usage", async (flags, reason) => {
  const outcome = await newSandbox().run(["submit", ...flags, "--", "true"]);
  expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining(reason) });
});

story("without a runtime, images wait and --no-containers runs", { agents: { n1: {} } }, async (cluster) => {
  const sandbox = newSandbox();
  const berth = (...args: string[]) => sandbox.run(args, { env: credentials(cluster) });
  sandbox.write("f.yml", IN_IMAGE);
  expect((await berth("submit", "--image", "nowhere/none")).stderr).toContain("--no-containers");
  // --env takes the place of the secret, which nobody has set.
  expect(await stdoutOf(berth("run", "-f", "f.yml", "--no-containers", "--env", "WORD=plain"))).toBe("plain\n");
});

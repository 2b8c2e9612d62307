import { chmodSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { complete } from "../../src/cli/commands/completion.ts";
import { createProgram } from "../../src/cli/program.ts";
import { needs } from "../support/needs.ts";
import { Sandbox } from "../support/sandbox.ts";

const program = createProgram();
const offered = (line: string) => complete(program, line.split(" ")).map(([word]) => word);

test.each([
  ["canc", ["cancel"]],
  ["node dr", ["drain"]],
  ["--server node canc", ["cancel"]],
  ["node drain n1 --fo", ["--force"]],
  ["agent --runtime p", ["podman"]],
  ["agent --runtime = d", ["docker"]],
  ["agent --runtime=d", ["--runtime=docker"]],
  ["agent --tun", []],
  ["completion ", ["bash", "zsh", "fish"]],
  ["apply -f ", []],
  ["run -- ls --c", []],
  ["__", []],
])("berth %s completes to %j", (line, words) => {
  expect(offered(line)).toEqual(words);
});

test("every command that the help lists is offered", () => {
  const listed = [...program.helpInformation().matchAll(/^ {2}([a-z][\w-]*) /gm)].map(([, name]) => name);
  expect(offered("").sort()).toEqual(listed.sort());
});

describe.runIf(needs("bash", "apt-get install bash"))("in bash", () => {
  const sandbox = new Sandbox();
  afterAll(() => sandbox.destroy());

  test("the registered function completes, and takes what was typed as text", async () => {
    chmodSync(sandbox.write("bin/berth", `#!/bin/sh\nexec '${process.execPath}' '${sandbox.program}' "$@"`), 0o755);
    const script = `source <(berth completion bash)
      completer=$(complete -p berth | sed 's/.*-F //; s/ .*//')
      tab() { COMP_WORDS=(berth "$@") COMP_CWORD=$#; $completer; echo "\${COMPREPLY[*]}"; }
      tab node und; tab agent --runtime =; tab node drain --fo; tab '$(echo ran >&2)'`;
    const env = { PATH: `${sandbox.path("bin")}:${process.env.PATH}` };
    expect(await sandbox.spawn("bash", ["--norc", "-c", script], { env }).done).toEqual({
      code: 0,
      stdout: "undrain\nauto none podman docker\n--force\n\n",
      stderr: "",
    });
  });
});

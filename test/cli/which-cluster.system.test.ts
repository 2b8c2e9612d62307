import { chmodSync, existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { localPaths } from "../../src/cli/local/state.ts";
import { makeToken, randomSecret } from "../../src/platform/network/tokens.ts";
import type { RunOptions } from "../support/sandbox.ts";
import { expectClearError } from "../support/stories.ts";
import { credentials, jsonOf, newSandbox, stdoutOf, useCluster } from "./shared.ts";

const cluster = useCluster({});

const STRANGE_TOKEN = makeToken("user", randomSecret());
const SSH_FLEET = "{type: fleet, name: lab, blocks: 1, ssh_config: {hosts: [n1]}}";
const CLOUD_FLEET =
  "{type: fleet, name: lab, blocks: 1, nodes: 0..1, provider: {create: ':', list: ':', destroy: ':'}}";
const SUBMIT = ["--parsable", "--wrap", "true"];

/** Someone with a home of their own, whose `ssh` reaches nothing. */
function person() {
  const sandbox = newSandbox();
  chmodSync(sandbox.write("tools/ssh", "#!/bin/sh\nexit 255\n"), 0o755);
  sandbox.env.PATH = `${sandbox.path("tools")}:${sandbox.env.PATH}`;
  return {
    sandbox,
    berth: (line: string, options?: RunOptions) => sandbox.run(line.split(" "), options),
    sbatch: (directory: string, env = {}) => sandbox.spawn(`${directory}/sbatch`, SUBMIT, { env }).done,
    hasLocalCluster: () => existsSync(localPaths(sandbox.env).server),
  };
}

async function install(env: Record<string, string>) {
  const installer = person();
  await stdoutOf(installer.berth("slurm install bin", { env }));
  return { installer, bin: installer.sandbox.path("bin") };
}

test("after a failed login no command falls to a local cluster, until its owner asks for one", async () => {
  const { berth, hasLocalCluster } = person();
  expectClearError(await berth(`login ${cluster.urls}`, { input: STRANGE_TOKEN }), 1, /token/);
  const again = new RegExp(`login did not succeed; run .berth login ${cluster.urls}`);
  for (const line of ["run true", "secret set S", "apply -f -", "slurm install bin"])
    expectClearError(await berth(line, { input: SSH_FLEET }), 2, again);
  expectClearError(await berth("slurm sbatch --wrap true"), 1, again);
  expect(hasLocalCluster()).toBe(false);

  await stdoutOf(berth("logout"));
  await stdoutOf(berth("submit true"));
  expectClearError(await berth(`login ${cluster.urls} --secret x`), 2, /unknown option/);
  expectClearError(await berth("submit true"), 2, /login did not succeed/);
  await stdoutOf(berth("up"));
  expect(await jsonOf(berth("ps -a --json"))).toHaveLength(1);
});

test("another cluster's token, or a task without its socket, starts no local cluster", async () => {
  const { berth, hasLocalCluster } = person();
  expectClearError(await berth("run true", { env: { BERTH_TOKEN: cluster.adminToken } }), 2, /set BERTH_SERVER/);
  expectClearError(await berth("run true", { env: { BERTH_JOB_ID: "7" } }), 3, /no cluster yet/);
  expect(hasLocalCluster()).toBe(false);
});

test("machines join a local cluster only after berth up", async () => {
  const { berth, hasLocalCluster } = person();
  const apply = (input: string) => berth("apply -f -", { input });
  for (const fleet of [SSH_FLEET, CLOUD_FLEET]) expectClearError(await apply(fleet), 2, /berth login URL.*berth up/);
  expect(hasLocalCluster()).toBe(false);

  await stdoutOf(berth("submit true"));
  expectClearError(await apply(`{type: task, commands: ["true"]}\n---\n${SSH_FLEET}`), 2, /not logged in/);
  expect(await jsonOf(berth("ps -a --json"))).toHaveLength(1);

  await stdoutOf(berth("up"));
  expect(await apply(CLOUD_FLEET)).toMatchObject({ code: 0, stderr: expect.stringContaining("your local cluster") });
  await stdoutOf(berth("down"));
  expectClearError(await apply(SSH_FLEET), 2, /not logged in/);
});

test("Slurm's commands stay with the shared cluster that they were installed for", async () => {
  const { bin } = await install(credentials(cluster));
  const { berth, sbatch, hasLocalCluster } = person();
  const logIn = new RegExp(`^sbatch: error: .*run .berth login ${cluster.urls}`);
  expectClearError(await sbatch(bin), 1, logIn);
  expectClearError(await sbatch(bin, { BERTH_TOKEN: STRANGE_TOKEN }), 1, logIn);
  expect(hasLocalCluster()).toBe(false);

  const { server } = await jsonOf(berth("up --json"));
  const local = { BERTH_SERVER: server, BERTH_TOKEN: (await stdoutOf(berth("user add me"))).trim() };
  for (const env of [{}, local]) expectClearError(await sbatch(bin, env), 1, logIn);
  expect(await jsonOf(berth("ps -a --json"))).toEqual([]);

  const { token } = await cluster.admin.addUser({ name: "ann" });
  const ownerOf = async (env = {}) => (await cluster.admin.job(Number(await stdoutOf(sbatch(bin, env))))).user;
  expect(await ownerOf({ BERTH_TOKEN: token })).toBe("ann");
  await stdoutOf(berth(`login ${cluster.urls.replace("127.0.0.1", "localhost")}`, { input: token }));
  expect([await ownerOf(), await ownerOf(local)]).toEqual(["ann", "ann"]);
});

test("commands that were installed for a local cluster start one for their installer alone", async () => {
  const { installer, bin } = await install({});
  const other = person();
  expectClearError(await other.sbatch(bin), 1, /not logged in.*berth login URL/);
  expect(other.hasLocalCluster()).toBe(false);
  await stdoutOf(other.sbatch(bin, credentials(cluster)));
  expect(await stdoutOf(installer.sbatch(bin))).toBe("1\n");
});

test("commands that 0.1.0 installed use a local cluster that exists, and create none", async () => {
  const { sandbox, berth, sbatch, hasLocalCluster } = person();
  const program = JSON.stringify(pathToFileURL(sandbox.program).href);
  const text = `#!${process.execPath}\n// Berth's sbatch.\nprocess.argv.splice(2, 0, "slurm", "sbatch");\nimport(${program});\n`;
  chmodSync(sandbox.write("bin/sbatch", text), 0o755);
  expectClearError(await sbatch(sandbox.path("bin")), 1, /not logged in.*berth up/);
  expect(hasLocalCluster()).toBe(false);
  await stdoutOf(berth("submit true"));
  expect(await stdoutOf(sbatch(sandbox.path("bin")))).toBe("2\n");
});

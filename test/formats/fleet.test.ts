import { describe, expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";

const fleet = (fields: string) => `type: fleet\nname: f\nblocks: shared\n${fields}`;

describe("SSH fleets", () => {
  const hosts = (list: string) => specOf(fleet(`ssh_config: {hosts: ${list}}`)).hosts;

  test("a host's own settings override the fleet's", () => {
    const file = fleet(`env: [TOKEN, A=$b]
labels: {rack: 7}
ssh_config:
  user: ops
  port: 2222
  sudo: true
  identity_file: ~/my keys/id
  proxy_jump: {hostname: gate, user: hop, identity_file: jump}
  hosts:
    - a
    - {hostname: b, name: big, port: 22, user: root, identity_file: k, proxy_jump: me@other:23, internal_ip: 10.0.0.2, blocks: auto, sudo: false}`);
    const gate = { hostname: "gate", port: null, user: "hop", identityFile: "jump" };
    const other = { hostname: "other", port: 23, user: "me", identityFile: null };
    expect(specOf(file)).toEqual({
      kind: "ssh",
      env: { TOKEN: "from outside", A: "$b" },
      labels: { rack: "7" },
      network: null,
      hosts: [
        {
          node: "a",
          hostname: "a",
          port: 2222,
          user: "ops",
          identityFile: "~/my keys/id",
          proxyJump: gate,
          internalIp: null,
          blocks: "shared",
          sudo: true,
        },
        {
          node: "big",
          hostname: "b",
          port: 22,
          user: "root",
          identityFile: "k",
          proxyJump: other,
          internalIp: "10.0.0.2",
          blocks: "auto",
          sudo: false,
        },
      ],
    });
  });

  test.each<[string, object[]]>([
    ["[me@a:23]", [{ node: "a", hostname: "a", user: "me", port: 23, sudo: false }]],
    [
      "['fd00::1', '[::1]:23']",
      [
        { node: "fd00--1", hostname: "fd00::1" },
        { node: "0--1", hostname: "::1", port: 23 },
      ],
    ],
    ["[a, {hostname: a, port: 23}, b]", [{ node: "a-22" }, { node: "a-23" }, { node: "b" }]],
  ])("hosts: %s", (list, expected) => expect(hosts(list)).toMatchObject(expected));

  test.each([
    ["ssh_config: {hosts: []}", "needs at least one host"],
    ["ssh_config: {hosts: [a, 'A:22']}", "A is already listed"],
    ["ssh_config: {hosts: [a, {hostname: b, name: a}]}", "is called a too"],
    ["ssh_config: {hosts: [{user: a}]}", "needs a hostname"],
    ["ssh_config: {hosts: [{hostname: a, blocks: 0}]}", "blocks: must be a number from 1"],
    ["ssh_config: {network: 10.0.0.0/8, hosts: [{hostname: a, internal_ip: 10.0.0.1}]}", "network: cannot stand"],
    ["ssh_config: {hosts: [a]}\nnodes: 2", ":5: nodes: cannot stand beside ssh_config"],
    ["ssh_config: {hosts: [a]}\nlabels: {a: 'b,c=d'}", ":5: labels: no key may hold"],
    ["ssh_config: {hosts: [a]}\nsudo: true", ":5: sudo: belongs under ssh_config"],
    ["ssh_config: {hosts: [a], sudo: root}", "is neither true nor false"],
    ["placement: any", "a fleet needs ssh_config"],
  ])("%j is refused", (fields, reason) => expect(refusal(fleet(fields))).toContain(reason));

  test("a key pasted for its path is not printed", () => {
    const message = refusal(fleet('ssh_config: {hosts: [a], identity_file: "-----BEGIN\\nhush"}'));
    expect(message).toContain("must be the path of a key");
    expect(message).not.toContain("hush");
  });
});

describe("elastic fleets", () => {
  const local = (fields: string) => fleet(`provider: local\n${fields}`);

  test.each<[string, object]>([
    ["nodes: 2", { min: 2, target: 2, max: 2, idleMs: 3 * 86_400_000, provider: { type: "local" } }],
    [
      "nodes: 0..8\nidle_duration: 0s\njoin_timeout: 1m",
      { min: 0, target: 0, max: 8, idleMs: 0, joinTimeoutMs: 60_000 },
    ],
    ["nodes: {min: 1, target: 3}\nidle_duration: off", { min: 1, target: 3, max: 10_000, idleMs: null }],
    ["nodes: ..2\nidle_duration: -1", { min: 0, max: 2, idleMs: null }],
    [
      "nodes: 1\nlabels: {rack: 7}\nresources: {cpu: 'arm:8..', memory: 32, gpu: 'H100:80GB:8'}",
      {
        labels: { rack: "7", arch: "arm" },
        resources: { cpus: 8, memory: 2 ** 35, gpus: 8, gpuModel: "H100", gpuMemory: 80 * 2 ** 30 },
      },
    ],
  ])("%j", (fields, expected) => expect(specOf(local(fields))).toMatchObject(expected));

  test.each(["{COMMANDS}", "{type: command, COMMANDS}", "{command: {COMMANDS}}"])("provider: %s", (form) => {
    const provider = form.replace("COMMANDS", () => "create: make $$ | log, list: [ls, $x], destroy: [rm]");
    expect(specOf(fleet(`nodes: 1\nprovider: ${provider}`)).provider).toEqual({
      type: "command",
      create: ["/bin/sh", "-c", "make $$ | log"],
      list: ["ls", "$x"],
      destroy: ["rm"],
    });
  });

  test("one without a provider passes check with a warning, and nothing else", () => {
    const file = fleet("nodes: 2\nbackends: [gcp]");
    expect(refusal(file)).toMatch(/^f\.yml:1: the fleet names no provider/);
    expect(read(file, { checkOnly: true }).warnings).toEqual([
      expect.stringContaining("names no provider"),
      expect.stringContaining("backends: ignored"),
    ]);
  });

  test.each([
    [local("nodes: {min: 2, target: 1}"), "min ≤ target ≤ max"],
    [local("nodes: 10001"), "at most 10000"],
    [local("nodes: 1\njoin_timeout: 0"), ":6: join_timeout: must be at least"],
    [fleet("nodes: 1\nprovider: aws"), '"aws" is not one of local, command'],
    [fleet("nodes: 1\nprovider: {create: a}"), "needs the commands create, list and destroy"],
  ])("%j is refused", (file, reason) => expect(refusal(file)).toContain(reason));
});

test.each([
  ["ssh_config: {hosts: [a, b]}", 1],
  ["provider: local\nnodes: 1", 1],
  ["ssh_config: {hosts: [a]}\nblocks: 1", 0],
  ["ssh_config: {hosts: [{hostname: a, blocks: 2}]}", 0],
])("the default of one block is pointed out in %j: %i", (fields, count) => {
  const { warnings } = read(`type: fleet\nname: f\n${fields}`);
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining("blocks: shared")));
});

// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test use that syntax.
import { expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";

const task = (fields: string) => `type: task\ncommands: [work]\n${fields}`;
const inImage = (fields: string) => task(`image: busybox\n${fields}`);

test("a container has all that the file says of it", () => {
  const spec = specOf(
    inImage(`
user: "1000:staff"
working_dir: /app
privileged: true
resources: {shm_size: 2}
registry_auth: {username: $oauthtoken, password: '\${{ secrets.key }}/\${{ env.TOKEN }}'}
volumes:
  - /data/:/in
  - cache:/cache
  - {instance_path: /a b, path: /b, optional: true}
  - {name: [east, west], path: /c}`),
  );
  expect(spec.cwd).toBeUndefined();
  expect(spec.container).toEqual({
    image: "busybox",
    entrypoint: [],
    user: "1000:staff",
    workingDir: "/app",
    privileged: true,
    shmSize: 2 ** 31,
    registryAuth: { username: ["$oauthtoken"], password: [{ secret: "key" }, "/from outside"] },
    volumes: [
      { source: "/data", target: "/in" },
      { source: "cache", target: "/cache" },
      { source: "/a b", target: "/b", optional: true },
      { source: "east", target: "/c" },
    ],
  });
});

test.each<[string, string[] | undefined, string[] | undefined]>([
  ["commands: [a]", [], ["/bin/sh", "-c", "a"]],
  ["commands: [a]\nshell: bash", [], ["/bin/bash", "-c", "a"]],
  ["entrypoint: bash -c\ncommands: [a b]", [], ["bash", "-c", "a b"]],
  ["command: [--verbose]", undefined, ["--verbose"]],
  ["commands: []", undefined, undefined],
  ["groups: [{commands: [a]}]", [], undefined],
])("with an image, %j keeps or clears its entrypoint", (fields, entrypoint, command) => {
  const spec = specOf(`type: task\nimage: busybox\n${fields}`);
  expect([spec.container, spec.command]).toEqual([{ image: "busybox", entrypoint }, command]);
});

test.each<[string, object]>([
  ["python: 3.10", { python: "3.10" }],
  ["python: 3.1", { python: "3.10" }],
  ["fleets: [a, team/b, {project: team, name: c}]", { fleets: ["a", "b", "c"] }],
  [
    "env: [A=1, 'B=x${{ secrets.b }}', 'C=$${{ secrets.c }}']",
    { env: { A: "1", C: "${{ secrets.c }}" }, secretEnv: { B: ["x", { secret: "b" }] } },
  ],
])("%j", (fields, expected) => expect(specOf(task(fields))).toMatchObject(expected));

test("a variable of the submitter's is never searched for secrets", () => {
  const spec = specOf(task("env: [A, 'B=${{ env.A }}']"), { env: { A: "${{ secrets.a }}" } });
  expect([spec.env, spec.secretEnv]).toEqual([{ A: "${{ secrets.a }}", B: "${{ secrets.a }}" }, undefined]);
});

test.each(["volumes: [/a:/a]", "volumes: [{instance_path: /a, path: /b, optional: true}]", "docker: true"])(
  "without an image, %j only warns",
  (fields) => {
    expect(specOf(task(fields))).toEqual(specOf(task("")));
    expect(read(task(fields)).warnings).toHaveLength(1);
  },
);

test.each([
  ["volumes: [/a:/b]", "volumes: outside a container, /b is the node's own directory, not /a; name an image"],
  ["user: root", "user: outside a container"],
  ["repos: [.]", "repos: not supported"],
  ["env: [UNSET]", "UNSET is not set"],
])("%j cannot run, which check only warns of", (fields, reason) => {
  expect(refusal(task(fields))).toMatch(new RegExp(`^f.yml:3: .*${reason}`));
  expect(read(task(fields), { checkOnly: true }).warnings).toEqual([expect.stringContaining(reason)]);
});

test("--no-containers runs the commands on the node, and says what is lost", () => {
  const file = inImage("user: root\nvolumes: [/a:/b]\nworking_dir: /app");
  const context = { noContainers: true };
  expect(specOf(file, context)).toEqual({
    name: "f",
    command: ["/bin/sh", "-c", "work"],
    cwd: "/app",
    dialect: "dstack",
  });
  expect(read(file, context).warnings.map((warning) => warning.split(": ")[1])).toEqual(["image", "user", "volumes"]);
  expect(refusal("type: task\nimage: busybox", context)).toContain("its own command cannot run");
});

test("--image takes the place of a file's image or Python", () => {
  for (const file of [inImage("user: root"), task("python: 3.12\nuser: root")]) {
    const { container, python } = specOf(file, { image: "other" });
    expect([container, python]).toEqual([{ image: "other", user: "root", entrypoint: [] }, undefined]);
  }
});

test.each([
  ["python: 3.12", ":4: python: cannot stand beside image"],
  ["docker: true", ":4: docker: not supported"],
  ["registry_auth: {username: a}", "needs a username and a password"],
  ["volumes: [/a:/b, /c:/b/]", "two volumes have the same path"],
  ["volumes: ['data-${{ dstack.node_rank }}:/b']", "not supported: a volume for each rank"],
  ["env: ['A=${{ secrets.a-b }}']", ":4: env: must be letters"],
  ["working_dir: app", ":4: working_dir: must be an absolute path"],
])("with an image, %j is refused", (fields, reason) => expect(refusal(inImage(fields))).toContain(reason));

test("a secret is refused in a command", () => {
  expect(refusal("type: task\ncommands: ['echo ${{ secrets.a }}']")).toContain("under env and write $NAME");
});

import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { InputError } from "../../../src/model/base/refusal.ts";
import { forwardArguments, type Route, resolveRoute, sshArguments } from "../../../src/ssh/login/arguments.ts";
import { needs } from "../../support/needs.ts";

const LOGIN = { hostname: "n1", port: null, user: null, identityFile: null };
const route = (fields: Partial<Route>): Route => ({ ...LOGIN, proxyJump: null, ...fields });

const ODD_NAMES = ["-oProxyCommand=true", "-F", "a b", "a;b", "$(a)", "`a`", "a\nb", "a'b", 'a"b', "a|b", "a,b", ""];
const ODD_LOGINS = [
  ...ODD_NAMES.flatMap((name) => [{ hostname: name }, { user: name }]),
  { hostname: "root@n1" },
  { user: "%h" },
  ...['/a" -oPort="1', "/a\\", "/a\nPort 1", ["/$", "{HOME}"].join("")].map((identityFile) => ({ identityFile })),
];

describe("whatever a reader lets through", () => {
  test.each(ODD_LOGINS)("%j is refused, for a host and for its jump host", (fields) => {
    expect(() => sshArguments(route(fields))).toThrow(InputError);
    expect(() => sshArguments(route({ proxyJump: { ...LOGIN, ...fields } }))).toThrow(InputError);
  });

  test("a host's own path cannot change where its tunnel leads", () => {
    expect(forwardArguments("/home/a:b/s", "http://[::1]:7400")).toEqual(["-R", "[/home/a:b/s]:[::1]:7400"]);
    expect(() => forwardArguments("/home/a]:b:22/s", "http://127.0.0.1:7400")).toThrow(InputError);
  });

  test("a key that is not there is named", () => {
    expect(() => resolveRoute(route({ identityFile: "/no/such key" }))).toThrow(
      "cannot read /no/such key, the key for n1: no such file or directory",
    );
  });
});

describe.runIf(needs("ssh", "apt-get install openssh-client"))("as ssh itself reads them", () => {
  /** `-G` prints the settings and connects to nothing. */
  const settings = (fields: Partial<Route>): string[] =>
    execFileSync("ssh", ["-G", "-F", "/dev/null", ...sshArguments(route(fields))], { encoding: "utf8" }).split("\n");

  test("each field is the one setting that it names", () => {
    const usual = settings({});
    const fields = { hostname: "fd00::5", port: 2222, user: "a.b@corp", identityFile: "/k/a b -oPort=1 #'c" };
    expect(settings(fields).filter((line) => !usual.includes(line))).toEqual([
      "host fd00::5",
      "user a.b@corp",
      "hostname fd00::5",
      "port 2222",
      "identitiesonly yes",
      "identityfile /k/a b -oPort=1 #'c",
    ]);
  });

  test("a jump host's key passes through the shell as text", () => {
    const identityFile = "/k/it's $(echo a) `echo b`; 100%h";
    const command = settings({ proxyJump: { ...LOGIN, identityFile } }).find((line) =>
      line.startsWith("proxycommand "),
    );
    const expanded = command?.replace("proxycommand ssh", "ssh -G -F /dev/null").replace("[%h]:%p", "n1:22");
    const jumps = execFileSync("sh", ["-c", `${expanded?.replaceAll("%%", "%")}`], { encoding: "utf8" });
    // The second ssh expands tokens too, but only when it opens the file.
    expect(jumps.split("\n")).toContain(`identityfile ${identityFile.replace("%", "%%")}`);
  });
});

// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are what ssh would expand.
import { expect, test } from "vitest";
import { refusal } from "./read.ts";

const ssh = (config: object, rest = {}) => ({
  type: "fleet",
  name: "f",
  ssh_config: { hosts: ["a"], ...config },
  ...rest,
});
const job = (fields: object) => ({ type: "task", image: "busybox", ...fields });

/** Each place whose text is handed to ssh, a host's shell or a container runtime, with an honest value for it. */
const PLACES: [name: string, honest: string, file: (text: string) => object][] = [
  ["a host", "a", (text) => ssh({ hosts: [text] })],
  ["a host after a user", "a", (text) => ssh({ hosts: [`me@${text}`] })],
  ["a host in brackets", "::1", (text) => ssh({ hosts: [`[${text}]:22`] })],
  ["a user before a host", "me", (text) => ssh({ hosts: [`${text}@a`] })],
  ["hostname", "a", (text) => ssh({ hosts: [{ hostname: text }] })],
  ["a host's name", "a", (text) => ssh({ hosts: [{ hostname: "a", name: text }] })],
  ["a host's user", "me", (text) => ssh({ hosts: [{ hostname: "a", user: text }] })],
  ["internal_ip", "10.0.0.1", (text) => ssh({ hosts: [{ hostname: "a", internal_ip: text }] })],
  ["user", "me", (text) => ssh({ user: text })],
  ["port", "22", (text) => ssh({ port: text })],
  ["identity_file", "key", (text) => ssh({ identity_file: text })],
  ["network", "10.0.0.0/8", (text) => ssh({ network: text })],
  ["proxy_jump", "a", (text) => ssh({ proxy_jump: text })],
  ["a jump's hostname", "a", (text) => ssh({ proxy_jump: { hostname: text } })],
  ["a jump's user", "me", (text) => ssh({ proxy_jump: { hostname: "a", user: text } })],
  ["a jump's port", "22", (text) => ssh({ proxy_jump: { hostname: "a", port: text } })],
  ["a jump's identity_file", "key", (text) => ssh({ proxy_jump: { hostname: "a", identity_file: text } })],
  ["blocks", "2", (text) => ssh({}, { blocks: text })],
  ["a fleet's name", "f", (text) => ssh({}, { name: text })],
  ["a host's variable", "A", (text) => ssh({}, { env: { [text]: "1" } })],
  ["a job's variable", "A", (text) => job({ env: { [text]: "1" } })],
  ["a listed variable", "A", (text) => job({ env: [`${text}=1`] })],
  ["image", "a", (text) => job({ image: text })],
  ["a container's user", "me", (text) => job({ user: text })],
  ["a volume's name", "a", (text) => job({ volumes: [{ name: text, path: "/a" }] })],
  ["python", "3.12", (text) => ({ type: "task", command: "a", python: text })],
];

const PREFIXES = ["-", "--", "-oProxyCommand=", " -v"];
const SUFFIXES = [";id", "$(id)", "`id`", "|id", "&id", ">x", "'", '"', "\\", "\nHost *", "\0", "%h", "${HOME}", "*"];

test.each(PLACES)("%s cannot become an option or code", (_, honest, file) => {
  const outcome = (text: string) => refusal(JSON.stringify(file(text)));
  expect(outcome(honest)).toMatch(/^accepted/);
  for (const text of [...PREFIXES.map((prefix) => prefix + honest), ...SUFFIXES.map((suffix) => honest + suffix)])
    expect(outcome(text), text).toMatch(/^f\.yml:1: [^\p{Cc}]*$/u);
});

test.each([
  ssh({ hosts: ["a -v"] }),
  ssh({ proxy_jump: "a,b" }),
  ssh({ hosts: ["fe80::1%eth0"] }),
  ssh({}, { env: { A: "1\nExecStart=id" } }),
  job({ volumes: ["/a:/b:suid"] }),
  job({ volumes: ["/a,ro=false:/b"] }),
  job({ volumes: [{ instance_path: "/a", path: "/b:U" }] }),
  job({ volumes: ["../a:/b"] }),
])("%j is refused", (file) => expect(refusal(JSON.stringify(file))).toMatch(/^f\.yml:1: /));

// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test use that syntax.
import { expect, test } from "vitest";
import { read, refusal, specOf } from "./read.ts";

const service = (fields: string) => `type: service\nname: web\ncommands: [serve]\nport: 80\n${fields}`;

test("a fleet and its service share a file", () => {
  const { documents } = read(`type: fleet
name: cpu-fleet
ssh_config: { user: ops, identity_file: ~/.ssh/id_ed25519, hosts: [host-a, host-b, host-c, host-d] }
---
type: service
name: web
python: 3.12
commands: [python3 -m http.server 8000]
replicas: 4
port: 8000
resources: { cpu: 4 }`);
  const login = { user: "ops", identityFile: "~/.ssh/id_ed25519", blocks: 1 };
  expect(documents).toMatchObject([
    { type: "fleet", name: "cpu-fleet", fleet: { hosts: [..."abcd"].map((x) => ({ node: `host-${x}`, ...login })) } },
    {
      type: "service",
      spec: { name: "web", python: "3.12", cpus: 4, service: { port: 8000, replicas: { min: 4, max: 4 } } },
    },
  ]);
});

test.each<[string, object]>([
  ["", {}],
  ["auth: no\nstrip_prefix: false\nrollout: replace", { auth: false, stripPrefix: false, rollout: "replace" }],
  ["auth: Users", { auth: "users" }],
  ["startup_timeout: 1h\nunhealthy_timeout: 30", { startupTimeoutMs: 3_600_000, unhealthyTimeoutMs: 30_000 }],
  ["replicas: 0", { replicas: { min: 0, max: 0 } }],
  [
    "replicas: ..4\nscaling: {metric: rps, target: 0.5, window: 30, scale_up_delay: 1m, scale_down_delay: 0}",
    { replicas: { min: 0, max: 4 }, scaling: { targetRps: 0.5, windowMs: 30_000, upDelayMs: 60_000, downDelayMs: 0 } },
  ],
  ["replicas: {min: 1, max: 2}\nscaling: {target: 3}", { replicas: { min: 1, max: 2 }, scaling: { targetRps: 3 } }],
  ["probes: []\nmax_duration: off\nrate_limits: []", { probes: [] }],
  [
    "probes: [{type: http, url: /up, interval: 5, timeout: 1s, ready_after: 2, until_ready: true}]",
    { probes: [{ url: "/up", intervalMs: 5000, timeoutMs: 1000, readyAfter: 2, untilReady: true }] },
  ],
  [
    "probes: [{method: POST, body: '{}', headers: [{name: X-Key, value: '${{ env.TOKEN }}'}]}]",
    { probes: [{ method: "post", body: "{}", headers: [{ name: "X-Key", value: "from outside" }] }] },
  ],
])("%j", (fields, expected) => expect(specOf(service(fields)).service).toEqual({ port: 80, ...expected }));

test.each([
  ["auto", "auto"],
  ["80:8000", 8000],
])("port: %s", (text, port) => expect(specOf(service("").replace("80", text)).service).toEqual({ port }));

test.each(["groups", "replicas"])("a lone group under %s is the service", (list) => {
  const file = `type: service\nname: web\nport: 80\n${list}: [{name: g, count: 2, commands: [serve], resources: {gpu: 1}}]`;
  expect(specOf(file)).toEqual(specOf(service("replicas: 2\nresources: {gpu: 1}")));
});

test.each(["model: {type: chat, name: m, format: tgi}", "gateway: main", "https: auto", "retry: true"])(
  "%s changes nothing, and says so",
  (fields) => {
    expect(specOf(service(fields))).toEqual(specOf(service("")));
    expect(read(service(fields)).warnings).toEqual([expect.stringMatching(/^f\.yml:5: \w+: ignored/)]);
  },
);

test.each([
  ["dir/My_App.v2.dstack.yml", "my-app-v2"],
  ["2.yml", "service"],
])("without a name, the service in %s is %s", (fileName, name) => {
  const { documents, warnings } = read("type: service\nimage: nginx\nport: 80", { fileName });
  expect(documents).toMatchObject([{ spec: { name } }]);
  expect(warnings).toEqual([expect.stringContaining(`replaces any service of that name`)]);
});

test.each([
  ["replicas: 1..", ":5: replicas: needs an upper end"],
  ["replicas: 1..4", ":5: replicas: a range needs scaling"],
  ["replicas: 1.5", ":5: replicas: 1.5 is not a whole number"],
  ["replicas: 1001", ":5: replicas: must be at most 1000"],
  ["scaling: {target: 1}", ":5: scaling: needs a range"],
  ["replicas: 0..1\nscaling: {metric: cpu}", ':6: metric: "cpu" is not one of rps'],
  ["groups: [{count: 1}, {count: 2}]", "not supported: several groups"],
  ["rate_limits: [{rps: 1}]", ":5: rate_limits: not supported"],
  ["max_duration: 2h", ":5: max_duration: not supported"],
  ["probes:\n  - url: up", ":6: url: must be a path"],
  ["probes:\n  - body: x", ":6: body: a get request has none"],
  ['probes:\n  - headers: [{name: A, value: "b\\r\\nC: d"}]', ":6: value: must"],
  ["probes: [{url: '/${{ secrets.a }}'}]", "secrets can stand only"],
  ["array: 1-2", 'unknown field "array"'],
  [`---\n${service("")}`, ":6: this would replace the earlier service web"],
])("%j is refused", (fields, reason) => expect(refusal(service(fields))).toContain(reason));

test("a service needs a port, and a name that fits in a URL", () => {
  expect(refusal("type: service\nname: web\nimage: nginx")).toContain("needs a port");
  expect(refusal(service("").replace("80", "65536"))).toContain(":4: port: must be a number from 1 to 65535");
  expect(refusal(service("").replace("web", "../x"))).toContain(":2: name: must be lower-case");
});

test("check reads on past several groups and a router, which cannot run", () => {
  const file = service("replicas: [{count: 1}, {count: 2}]\nrouter: {type: sglang}");
  expect(read(file, { checkOnly: true }).warnings).toEqual([
    expect.stringMatching(/:5: replicas: not supported: .*apply refuse this/),
    expect.stringMatching(/:6: router: not supported: .*apply refuse this/),
  ]);
});

import { expect, test } from "vitest";
import { effectiveRequest, parseQuantity } from "../../src/kube/facts/resources.ts";
import { appOf, gangOf, queueOf, unreadLimits } from "../../src/kube/facts/yunikorn.ts";
import { isPortable } from "../../src/model/submission/portable.ts";
import { pod, YUNIKORN as Y } from "./objects.ts";

test.for([
  ["100m", 3, 100],
  ["1.1", 3, 1100],
  ["1n", 3, 1],
  [".5Gi", 0, 2 ** 29],
  ["12e6", 0, 12_000_000],
  ["2k", 0, 2000],
  ["1E", 0, 2 ** 50],
  ["1500m", 0, 2],
  ["-1", 0, undefined],
  ["Gi", 0, undefined],
] as const)("the quantity %s, to %i places, is %s", ([text, places, amount]) => {
  expect(parseQuantity(text, places)).toBe(amount);
});

test("a pod that is being resized holds the more of what it has and asks for, unless that is infeasible", () => {
  const resized = (cpu: number, held: string, conditions: { type: string; status: string; reason: string }[] = []) => {
    const status = {
      name: "main",
      image: "",
      imageID: "",
      ready: true,
      restartCount: 0,
      resources: { requests: { cpu: held } },
    };
    return effectiveRequest({ ...pod("p", { cpu }), status: { conditions, containerStatuses: [status] } }).milliCpus;
  };
  const infeasible = [{ type: "PodResizePending", status: "True", reason: "Infeasible" }];
  expect([resized(1, "2"), resized(3, "2"), resized(3, "2", infeasible)]).toEqual([2000, 3000, 2000]);
});

test("the first of YuniKorn's sources that is not empty names the application and the queue", () => {
  const annotations = { [`${Y}/app-id`]: "second", [`${Y}/queue`]: "second" };
  const labels = { applicationId: "third", "spark-app-selector": "fourth", queue: "third" };
  const pods = [
    pod("p", { labels: { ...labels, [`${Y}/app-id`]: "first", [`${Y}/queue`]: "first" }, annotations }),
    pod("p", { labels: { ...labels, [`${Y}/app-id`]: "" }, annotations }),
    pod("p", { labels }),
    pod("p", { namespace: "lab" }),
  ];
  expect(pods.map(appOf)).toEqual(["first", "second", "third", "yunikorn-lab-autogen"]);
  expect(pods.map(queueOf)).toEqual(["first", "second", "third", null]);
});

test("a namespace's limits, which have no effect, are named for the warning", () => {
  const annotations = { [`${Y}/namespace.quota`]: '{"cpu": "4"}', [`${Y}/parentqueue`]: "root.lab" };
  expect(unreadLimits({ annotations })).toEqual([`${Y}/namespace.quota`]);
});

test("a gang is soft only where that is written out", () => {
  const gang = (parameters: string) => {
    const groups =
      '[{"name": "w", "minMember": 2, "minResource": {"cpu": 0.5, "memory": "1Ki"}, "nodeSelector": null, "tolerations": null}]';
    return gangOf(
      pod("p", { annotations: { [`${Y}/task-groups`]: groups, [`${Y}/schedulingPolicyParameters`]: parameters } }),
    );
  };
  const groups = [{ name: "w", count: 2, resources: { milliCpus: 500, memory: 1024, pods: 1 }, apart: false }];
  expect(gang("")).toMatchObject({ groups, soft: false, timeoutMs: 900_000 });
  expect(gang("placeholderTimeoutInSeconds=30 gangSchedulingStyle=Soft")).toMatchObject({
    soft: true,
    timeoutMs: 30_000,
  });
});

test("a job that needs an agent's help is kept from Kubernetes", () => {
  const container = { image: "tool" };
  const needy = [
    { cwd: "/data" },
    { stdin: {} },
    { secretEnv: { KEY: [] } },
    { env: { "f%%": "" } },
    { container: { ...container, user: "ann" } },
  ];
  expect(needy.filter((more) => isPortable({ container, ...more }))).toEqual([]);
  expect(isPortable({ container: { ...container, user: "1:2" }, secretEnv: {}, uploads: [] })).toBe(true);
});

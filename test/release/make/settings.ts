import type { Berth } from "../../../src/client/index.ts";
import { until } from "../../support/until.ts";
import { NODES } from "../fixture.ts";
import type { ReleasedCluster } from "./released-cluster.ts";

const HOUR_MS = 3_600_000;

const template = (kind: string, name: string) => `apiVersion: argoproj.io/v1alpha1
kind: ${kind}
metadata: { name: ${name} }
spec:
  templates:
    - name: say
      container: { image: busybox, command: [echo, ${name}] }
`;

/** Users, secrets and templates, some of them removed again. */
export async function addUsers(c: ReleasedCluster) {
  const { admin } = c;
  // With no account of their own, their tasks run under whichever account runs the tests.
  const first = await admin.addUser({ name: "analyst", groups: ["physics"], unixUser: null });
  await admin.changeUser("analyst", { allowance: { nodes: 1, nodeTimeMs: 24 * HOUR_MS } });
  const operator = await admin.addUser({ name: "operator", admin: true, unixUser: "ops" });
  const visitor = await admin.addUser({ name: "visitor" });
  await admin.removeUser("visitor");
  const users = { admin: c.adminToken, analyst: (await admin.newToken("analyst")).token, operator: operator.token };

  const analyst = c.client({ token: users.analyst });
  await analyst.setSecret("password", "pässword\nof the analyst");
  await analyst.setSecret("removed", "gone");
  await analyst.removeSecret("removed");
  await admin.setSecret("password", "of the administrator");
  await analyst.setTemplate("own", template("WorkflowTemplate", "own"));
  await admin.setTemplate("common", template("ClusterWorkflowTemplate", "common"), { shared: true });
  await admin.setTemplate("removed", template("WorkflowTemplate", "removed"));
  await admin.removeTemplate("removed");
  return { users, revokedTokens: [first.token, visitor.token], analyst };
}

export async function addQueues(admin: Berth): Promise<void> {
  const physics = {
    name: "physics",
    guaranteed: { cpus: 4 },
    max: { cpus: 12, gpus: 1 },
    order: "efficient" as const,
    usageHalfLifeMs: 24 * HOUR_MS,
    submit: { groups: ["physics"] },
    limits: [{ users: ["*"], max: { cpus: 10 }, maxApplications: 50 }],
  };
  const teams = { name: "teams", parent: true, childTemplate: { max: { cpus: 2 }, weight: 2 } };
  await admin.applyQueues({
    root: { name: "root", queues: [{ name: "default" }, physics, teams] },
    placement: [
      { rule: "provided", create: true },
      { rule: "fixed", value: "root.default" },
    ],
  });
}

/** n3 belongs to a fleet of SSH hosts, of which the server knows only the names. */
export async function addNodes(c: ReleasedCluster): Promise<void> {
  const { admin } = c;
  await admin.applyFleet("lab", { kind: "ssh", hosts: [{ node: "n3", hostname: "n3.example.org" }] });
  const tokenFile = c.sandbox.write("n3.token", (await admin.joinToken("lab", "n3")).token);
  await c.addAgents({ ...NODES, n3: { tokenFile, blocks: 2, env: { BERTH_AGENT_FLEET: "lab" } }, removed: {} });
  await c.agent("removed").killNode();
  await admin.removeNode("removed");

  // Its instances are too small for any job but those that are meant for it.
  await admin.applyFleet("burst", {
    ...{ kind: "elastic", provider: { type: "local" }, min: 0, target: 0, max: 1, idleMs: 1000 },
    ...{ joinTimeoutMs: 600_000, blocks: "shared", labels: { tier: "spare" } },
    resources: { cpus: 0.5, memory: 2 ** 30 },
  });
  await c.reaches("succeeded", c.submit("on-instance", "echo hello", { cpus: 0.5, fleets: ["burst"] }));
  await admin.applyFleet("empty", { kind: "ssh", hosts: [] });
  await admin.removeFleet("empty");
  await until(async () => (await admin.fleets()).flatMap((fleet) => fleet.nodes).length === 1);
}

/** `workshop` is open when the cluster is frozen, and has closed when the tests run. The other live ones last a century. */
export async function addReservations(c: ReleasedCluster): Promise<void> {
  const { admin } = c;
  await admin.reserve({ name: "brief", start: "now", durationMs: 1000, nodes: 1 });
  await until(async () => (await admin.reservations()).length === 0);
  await admin.reserve({ name: "dropped", start: c.inHours(5), durationMs: HOUR_MS, allNodes: true });
  await admin.cancelReservation("dropped");
  await admin.reserve({ name: "workshop", start: "now", durationMs: HOUR_MS, cpus: 1, on: { rack: "b" } });
  await admin.changeReservation("workshop", { durationMs: 8 * HOUR_MS, groups: ["physics"] });
  await admin.reserve({ name: "standing", start: "now", durationMs: 876_000 * HOUR_MS, cpus: 1, on: { rack: "b" } });
  await admin.reserve({
    ...{ name: "upkeep", start: "2200-01-01T00:00:00Z", durationMs: HOUR_MS, hosts: ["n3"], maintenance: true },
    repeat: { cron: "0 9 * * tue", timeZone: "Europe/Lisbon", until: "2200-02-01T00:00:00Z" },
  });
}

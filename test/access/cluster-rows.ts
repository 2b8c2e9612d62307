import { caller, scriptedAgent } from "../server/support.ts";
import { ADMIN, byToken, INSIDERS, OTHERS, OWNER, USERS, withoutTasks } from "./roles.ts";
import type { Particulars, Row } from "./row.ts";
import type { World } from "./world.ts";

const named = (name: string, body?: object): Particulars => ({ params: { name }, body });

const COMMANDED = {
  ...{ kind: "elastic", provider: { type: "command", create: ["true"], list: ["true"], destroy: ["true"] } },
  ...{ min: 0, target: 0, max: 0, idleMs: null, joinTimeoutMs: 1000, blocks: 1, labels: {}, resources: {} },
};

async function newFleet(world: World): Promise<string> {
  const name = world.newName();
  await world.cluster.admin.applyFleet(name, { kind: "ssh", hosts: [{ node: name, hostname: name }] });
  return name;
}

async function newUser(world: World): Promise<string> {
  return (await world.cluster.admin.addUser({ name: world.newName() })).user.name;
}

async function newNode(world: World): Promise<string> {
  return (await scriptedAgent(world.cluster, world.newName())).name;
}

function binding(route: string, bound: boolean): Row {
  return {
    route,
    admits: INSIDERS,
    async ask(world) {
      const name = await world.newReservation();
      const spec = { on: {}, cpus: 0.01, timeLimitMs: 60_000, suspended: true };
      return named(name, { jobs: [await world.newJob(bound ? { ...spec, reservation: name } : spec)] });
    },
  };
}

/** A name means the caller's own, so to anyone else the owner's is not there. */
function removing(route: string, make: (world: World, name: string) => Promise<unknown>): Row {
  return {
    route,
    admits: OWNER,
    refuses: { status: 404, roles: [...OTHERS, ...ADMIN] },
    async ask(world) {
      const name = world.newName();
      await make(world, name);
      return named(name);
    },
  };
}

export const CLUSTER_ROWS: Row[] = [
  { route: "GET /v1/secrets", admits: USERS, shows: "hush_secret" },
  { route: "PUT /v1/secrets/{name}", admits: USERS, ask: () => named("own", { value: "text" }) },
  removing("DELETE /v1/secrets/{name}", ({ owner }, name) => owner.setSecret(name, "text")),
  { route: "GET /v1/templates", admits: USERS, shows: "hush-text" },
  { route: "PUT /v1/templates/{name}", admits: USERS, ask: () => named("own", { text: "text" }) },
  { route: "PUT /v1/templates/{name}", admits: ADMIN, ask: () => named("common", { text: "text", shared: true }) },
  removing("DELETE /v1/templates/{name}", ({ owner }, name) => owner.setTemplate(name, "text")),
  {
    route: "DELETE /v1/templates/{name}",
    admits: ADMIN,
    async ask({ cluster }) {
      await caller(cluster.server.url, cluster.adminToken)("PUT /v1/templates/common", { text: "text", shared: true });
      return { ...named("common"), query: "shared=true" };
    },
  },
  { route: "POST /v1/check", admits: USERS, ask: () => ({ body: { text: "type: task\ncommands: [date]" } }) },

  { route: "GET /v1/reservations", admits: USERS },
  {
    route: "POST /v1/reservations",
    admits: USERS,
    ask: (world) => ({ body: { name: world.newName(), ...world.newTerms() } }),
  },
  {
    route: "PUT /v1/reservations/{name}",
    admits: INSIDERS,
    ask: async (world) => named(await world.newReservation(), world.newTerms()),
  },
  {
    route: "PATCH /v1/reservations/{name}",
    admits: INSIDERS,
    ask: async (world) => named(await world.newReservation(), { users: ["other"] }),
  },
  {
    route: "DELETE /v1/reservations/{name}",
    admits: INSIDERS,
    ask: async (world) => named(await world.newReservation()),
  },
  binding("POST /v1/reservations/{name}/bind", false),
  binding("POST /v1/reservations/{name}/unbind", true),

  { route: "GET /v1/queues", admits: USERS },
  {
    route: "PUT /v1/queues",
    admits: ADMIN,
    ask: () => ({ body: { root: { name: "root", queues: [{ name: "default" }] } } }),
  },
  { route: "GET /v1/nodes", admits: USERS },
  { route: "POST /v1/nodes/{name}/drain", admits: ADMIN, ask: () => named("stranger") },
  { route: "POST /v1/nodes/{name}/undrain", admits: ADMIN, ask: () => named("stranger") },
  { route: "POST /v1/nodes/open", admits: withoutTasks(ADMIN), ask: () => ({ body: { nodes: ["stranger"] } }) },
  { route: "POST /v1/nodes/close", admits: ADMIN, ask: () => ({ body: { nodes: ["stranger"] } }) },
  { route: "DELETE /v1/nodes/{name}", admits: ADMIN, ask: async (world) => named(await newNode(world)) },
  { route: "GET /v1/nodes/{name}/token", admits: byToken(ADMIN), ask: () => named("scripted") },
  ...["join", "bridge", "metrics"].map((kind) => ({
    route: "POST /v1/tokens/{kind}/rotate",
    admits: withoutTasks(ADMIN),
    ask: () => ({ params: { kind } }),
  })),
  { route: "GET /v1/fleets", admits: USERS },
  { route: "PUT /v1/fleets/{name}", admits: ADMIN, ask: () => named("hosts", { kind: "ssh", hosts: [] }) },
  { route: "PUT /v1/fleets/{name}", admits: byToken(ADMIN), ask: () => named("commanded", COMMANDED) },
  { route: "DELETE /v1/fleets/{name}", admits: ADMIN, ask: async (world) => named(await newFleet(world)) },
  {
    route: "GET /v1/fleets/{name}/nodes/{node}/token",
    admits: byToken(ADMIN),
    ask: (world) => newFleet(world).then((name) => ({ params: { name, node: name } })),
  },
  { route: "GET /v1/audit", admits: ADMIN },
  { route: "GET /v1/backup", admits: byToken(ADMIN) },

  { route: "GET /v1/me", admits: USERS },
  { route: "GET /v1/users", admits: ADMIN },
  { route: "POST /v1/users", admits: byToken(ADMIN), ask: (world) => ({ body: { name: world.newName() } }) },
  { route: "PATCH /v1/users/{name}", admits: ADMIN, ask: () => named("owner", { groups: ["lab"] }) },
  ...[{ disabled: false }, { admin: true }, { unixUser: "root" }].map((change) => ({
    route: "PATCH /v1/users/{name}",
    admits: byToken(ADMIN),
    ask: async (world: World) => named(await newUser(world), change),
  })),
  {
    route: "PATCH /v1/users/{name}",
    admits: ADMIN,
    ask: async (world) => named(await newUser(world), { disabled: true, admin: false }),
  },
  { route: "DELETE /v1/users/{name}", admits: ADMIN, ask: async (world) => named(await newUser(world)) },
  {
    route: "POST /v1/users/{name}/token",
    admits: byToken(INSIDERS),
    ask: () => named("owner"),
    after(world, text) {
      world.tokens.owner = JSON.parse(text).token;
      world.owner = world.cluster.client({ token: world.tokens.owner });
    },
  },
  { route: "POST /v1/sessions", admits: ["owner", "ownersLink", "other", "admin"] },
  { route: "POST /v1/sessions/links", admits: ["owner", "other", "admin"] },
  {
    route: "DELETE /v1/sessions/current",
    admits: ["ownersSession", "adminsSession"],
    refuses: { status: 400, roles: ["owner", "other", "admin"] },
  },
];

import { type IncomingMessage, request } from "node:http";
import { caller } from "../server/support.ts";
import type { World } from "./world.ts";

interface Credential {
  headers?: Record<string, string>;
  socketPath?: string;
}

const bearer = (token: string): Credential => ({ headers: { authorization: `Bearer ${token}` } });

/** Everyone who can send a request. Each is asked anew for every request, because some routes end a credential. */
export const ROLES = {
  nobody: () => ({}),
  badToken: (world) => bearer(`${world.tokens.owner}x`),
  owner: (world) => bearer(world.tokens.owner),
  ownersSession: async (world) => bearer((await world.asOwner("POST /v1/sessions")).body.token),
  ownersLink: async (world) => bearer((await world.asOwner("POST /v1/sessions/links")).body.path.split("#")[1]),
  ownersTask: (world) => ({ socketPath: world.ownersTask.path }),
  other: (world) => bearer(world.tokens.other),
  othersTask: (world) => ({ socketPath: world.othersTask.path }),
  admin: (world) => bearer(world.cluster.adminToken),
  adminsSession: async ({ cluster }) =>
    bearer((await caller(cluster.server.url, cluster.adminToken)("POST /v1/sessions")).body.token),
  adminsTask: (world) => ({ socketPath: world.adminsTask.path }),
  disabled: (world) => bearer(world.tokens.disabled),
  service: (world) => bearer(world.tokens.service),
  join: (world) => bearer(world.clusterToken("join")),
  node: (world) => ({ headers: world.node.headers }),
  otherNode: (world) => ({ headers: world.otherNode.headers }),
  bridge: (world) => bearer(world.clusterToken("bridge")),
  metrics: (world) => bearer(world.clusterToken("metrics")),
} satisfies Record<string, (world: World) => Credential | Promise<Credential>>;

export type Role = keyof typeof ROLES;

export const EVERYONE = Object.keys(ROLES) as Role[];
export const OWNER: Role[] = ["owner", "ownersSession", "ownersTask"];
export const OTHERS: Role[] = ["other", "othersTask"];
export const ADMIN: Role[] = ["admin", "adminsSession", "adminsTask"];
export const INSIDERS: Role[] = [...OWNER, ...ADMIN];
export const USERS: Role[] = [...INSIDERS, ...OTHERS];

/** For routes that give what would outlive a session or a task. */
export const byToken = (roles: Role[]): Role[] => roles.filter((role) => !/Task|Session/.test(role));

/** For routes that take a token, or are otherwise not for whoever controls a node. */
export const withoutTasks = (roles: Role[]): Role[] => roles.filter((role) => !role.endsWith("Task"));

export interface Message {
  method: string;
  path: string;
  body?: object | string;
  upgrade?: "websocket" | "berth-tunnel";
  /** An answer that never ends is read until it holds this. */
  readUntil?: string;
}

const HANDSHAKE = { "sec-websocket-version": "13", "sec-websocket-key": Buffer.alloc(16).toString("base64") };

/** Every role claims to be the node that runs the owner's task, unless it is a node itself. */
export async function send(world: World, role: Role, { method, path, body, upgrade, readUntil }: Message) {
  const { headers: own, socketPath }: Credential = await ROLES[role](world);
  const switching = upgrade && { connection: "upgrade", upgrade, ...HANDSHAKE };
  const headers = { "berth-node": world.node.name, ...switching, ...own };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    request(world.cluster.server.url + path, { method, headers, socketPath, agent: false }, resolve)
      .on("upgrade", (switched, socket) => {
        socket.destroy();
        resolve(switched);
      })
      .on("error", reject)
      .end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  });
  let text = "";
  for await (const piece of answer.statusCode === 101 ? [] : answer) {
    text += piece;
    if (readUntil && text.includes(readUntil)) break;
  }
  const output = [...text.matchAll(/"data":"(.*?)"/g)].map(([, data]) => Buffer.from(data!, "base64"));
  return { status: answer.statusCode!, text: text + Buffer.concat(output) };
}

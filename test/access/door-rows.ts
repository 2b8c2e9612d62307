import { sha256 } from "../../src/platform/hash.ts";
import { gather } from "../server/support.ts";
import { EVERYONE, OWNER, type Role, USERS, withoutTasks } from "./roles.ts";
import type { Row } from "./row.ts";

const NODES: Role[] = ["node", "otherNode"];

function reaching(name: string, admits: Role[], shows?: string): Row[] {
  const route = "GET /services/{name}/";
  return [
    { route, admits, ask: () => ({ params: { name } }), shows },
    { route, admits, ask: () => ({ params: { name }, below: "socket", upgrade: "websocket" }) },
  ];
}

/** What is not for users' clients: the page, monitoring, services, and the routes of agents and the bridge. */
export const DOOR_ROWS: Row[] = [
  { route: "GET /", admits: EVERYONE },
  { route: "GET /ui/", admits: EVERYONE },
  { route: "GET /healthz", admits: EVERYONE },
  { route: "GET /v1/openapi.json", admits: EVERYONE },
  { route: "GET /metrics", admits: ["metrics"] },

  ...reaching("own", [...withoutTasks(OWNER), "service"], "hush-page"),
  ...reaching("shared", withoutTasks(USERS)),
  ...reaching("public", EVERYONE),

  { route: "GET /v1/agent", admits: ["join", ...NODES], ask: () => ({ upgrade: "websocket" }) },
  { route: "GET /v1/bridge", admits: ["bridge"], ask: () => ({ upgrade: "websocket" }) },
  {
    route: "PUT /v1/agent/blobs/{hash}",
    admits: NODES,
    ask: () => ({ params: { hash: sha256("bytes") }, body: "bytes" }),
  },
  {
    route: "GET /v1/agent/attempts/{attempt}/blobs/{hash}",
    admits: ["node"],
    refuses: { status: 404, roles: ["otherNode"] },
    ask: ({ scripted, upload }) => ({ params: { attempt: scripted.attempt, hash: upload.blob } }),
    shows: "hush-upload",
  },
  {
    route: "POST /v1/agent/streams/{token}",
    admits: ["node"],
    refuses: { status: 404, roles: ["otherNode"] },
    async ask({ owner, scripted, node }) {
      gather(owner.follow(scripted.job, { output: true, follow: false }));
      return { params: { token: (await node.order("stream")).token }, body: "output" };
    },
  },
  {
    route: "GET /v1/agent/tunnels/{token}",
    admits: ["node"],
    refuses: { status: 404, roles: ["otherNode"] },
    async ask({ owner, scripted, node }) {
      owner.dial(scripted.job, 8000).then(
        (socket) => socket.destroy(),
        () => {},
      );
      return { params: { token: (await node.order("tunnel")).token }, upgrade: "berth-tunnel" };
    },
  },
  {
    route: "GET /v1/agent/calls/{attempt}",
    admits: NODES,
    ask: ({ scripted }) => ({ params: { attempt: scripted.attempt }, upgrade: "berth-tunnel" }),
  },
];

import { Readable } from "node:stream";
import type { FleetSpec } from "../model/fleet/spec.ts";
import type { QueuesConfig } from "../model/queue/spec.ts";
import type { ReservationChange, ReservationSpec } from "../model/reservation/spec.ts";
import type * as api from "../model/wire/api.ts";
import type * as views from "../model/wire/views.ts";
import type { SignInLink } from "../model/wire/web-api.ts";
import type { TemplateView } from "../model/wire/workflow-views.ts";
import { followEvents } from "./follow.ts";
import { JobClient } from "./job-client.ts";
import { attemptOptions } from "./sessions/open.ts";
import type { BackupOptions } from "./transfers/backup.ts";
import { chunks, type StreamOptions } from "./transport/streams.ts";

/** For the requests that read the whole history. Each makes a quick read first, to get past a server that hangs. */
const LONG_WORK_MS = 600_000;

const nodePath = (name: string): string => `/v1/nodes/${encodeURIComponent(name)}`;
const fleetPath = (name: string): string => `/v1/fleets/${encodeURIComponent(name)}`;
const secretPath = (name: string): string => `/v1/secrets/${encodeURIComponent(name)}`;
const templatePath = (name: string): string => `/v1/templates/${encodeURIComponent(name)}`;
const userPath = (name: string): string => `/v1/users/${encodeURIComponent(name)}`;
const reservationPath = (name: string): string => `/v1/reservations/${encodeURIComponent(name)}`;

/**
 * A client of one cluster. It moves between the servers by itself and repeats a request whose reply was lost, which
 * still takes effect once. Calls reject with a `RefusedError` or an `UnreachableError`.
 */
export class Berth extends JobClient {
  /** Inside a task: a client with its owner's rights, for as long as the attempt lasts. */
  static ofAttempt(): Berth {
    return new Berth(attemptOptions());
  }

  /** Closes its connections. An idle client does not keep a process alive, so this is optional. */
  close(): void {
    this.connection.close();
  }

  me(): Promise<views.UserView> {
    return this.connection.read("/v1/me");
  }

  /** A link that signs a browser in as this user, once and within five minutes. Any server's address will do in it. */
  async signInLink(): Promise<{ url: string; expiresAt: string }> {
    const { path, expiresAt } = await this.connection.change<SignInLink>("POST", "/v1/sessions/links");
    return { url: new URL(path, this.connection.firstServer).href, expiresAt };
  }

  secrets(): Promise<views.SecretView[]> {
    return this.connection.read("/v1/secrets");
  }

  setSecret(name: string, value: string): Promise<{ name: string }> {
    return this.connection.change("PUT", secretPath(name), { value });
  }

  removeSecret(name: string): Promise<api.Removed> {
    return this.connection.change("DELETE", secretPath(name));
  }

  /** Yours, and everyone's. */
  templates(): Promise<TemplateView[]> {
    return this.connection.read("/v1/templates");
  }

  setTemplate(name: string, text: string, { shared }: api.TemplateQuery = {}): Promise<{ name: string }> {
    return this.connection.change("PUT", templatePath(name), { text, shared });
  }

  removeTemplate(name: string, { shared = false }: api.TemplateQuery = {}): Promise<api.Removed> {
    return this.connection.change("DELETE", `${templatePath(name)}?shared=${shared}`);
  }

  nodes(): Promise<views.NodeView[]> {
    return this.connection.read("/v1/nodes");
  }

  drainNode(name: string, body: api.DrainBody = {}): Promise<views.NodeView> {
    return this.connection.change("POST", `${nodePath(name)}/drain`, body);
  }

  undrainNode(name: string): Promise<views.NodeView> {
    return this.connection.change("POST", `${nodePath(name)}/undrain`);
  }

  /** For nodes whose agent has no root, which otherwise take only administrators' work. */
  openNodes(opening: api.NodeOpening): Promise<views.NodeView[]> {
    return this.connection.change("POST", "/v1/nodes/open", opening);
  }

  closeNodes(choice: api.NodeChoice): Promise<views.NodeView[]> {
    return this.connection.change("POST", "/v1/nodes/close", choice);
  }

  /** Ends its credential. With `force`, its tasks are lost. */
  removeNode(name: string, { force = false }: api.RemoveNodeQuery = {}): Promise<api.Removed> {
    return this.connection.change("DELETE", `${nodePath(name)}?force=${force}`);
  }

  /** A join token with which one machine can take that node's place. */
  nodeToken(name: string): Promise<api.JoinToken> {
    return this.connection.read(`${nodePath(name)}/token`);
  }

  /** The one before it stops working. Nodes that have joined are not affected. */
  rotateToken(kind: api.ClusterToken["kind"]): Promise<api.ClusterToken> {
    return this.connection.change("POST", `/v1/tokens/${encodeURIComponent(kind)}/rotate`);
  }

  fleets(): Promise<views.FleetView[]> {
    return this.connection.read("/v1/fleets");
  }

  applyFleet(name: string, spec: FleetSpec): Promise<views.FleetView> {
    return this.connection.change("PUT", fleetPath(name), spec);
  }

  /** Its nodes drain, and it goes with the last of them. */
  removeFleet(name: string): Promise<views.FleetView> {
    return this.connection.change("DELETE", fleetPath(name));
  }

  /** Good once, and only for an agent that is run with that `--fleet` and that `--name`, while the fleet has such a node. */
  joinToken(fleet: string, node: string): Promise<api.JoinToken> {
    return this.connection.read(`${fleetPath(fleet)}/nodes/${encodeURIComponent(node)}/token`);
  }

  users(): Promise<views.UserView[]> {
    return this.connection.read("/v1/users");
  }

  addUser(user: api.NewUser): Promise<api.UserToken> {
    return this.connection.change("POST", "/v1/users", user);
  }

  changeUser(name: string, change: api.UserChange): Promise<views.UserView> {
    return this.connection.change("PATCH", userPath(name), change);
  }

  removeUser(name: string): Promise<api.Removed> {
    return this.connection.change("DELETE", userPath(name));
  }

  /** The user's old token stops working. */
  newToken(name: string): Promise<api.UserToken> {
    return this.connection.change("POST", `${userPath(name)}/token`);
  }

  queues(): Promise<views.QueueView[]> {
    return this.connection.read("/v1/queues");
  }

  applyQueues(config: QueuesConfig): Promise<api.ApplyQueuesReply> {
    return this.connection.change("PUT", "/v1/queues", config);
  }

  apps(query: api.ListQuery = {}): Promise<views.AppView[]> {
    return this.connection.read("/v1/apps", query);
  }

  async usage(query: api.UsageQuery = {}): Promise<views.UsageView[]> {
    await this.me();
    return this.connection.read("/v1/usage", query, LONG_WORK_MS);
  }

  reservations(query: api.ListQuery = {}): Promise<views.ReservationView[]> {
    return this.connection.read("/v1/reservations", query);
  }

  reserve(spec: ReservationSpec): Promise<views.ReservationView> {
    return this.connection.change("POST", "/v1/reservations", spec);
  }

  /** Creates it, or gives these terms to the live reservation of that name. */
  applyReservation(spec: ReservationSpec): Promise<views.ReservationView> {
    return this.connection.change("PUT", reservationPath(spec.name), spec);
  }

  changeReservation(name: string, change: ReservationChange): Promise<views.ReservationView> {
    return this.connection.change("PATCH", reservationPath(name), change);
  }

  cancelReservation(name: string): Promise<views.ReservationView> {
    return this.connection.change("DELETE", reservationPath(name));
  }

  bind(name: string, jobs: number[]): Promise<views.ReservationView> {
    return this.connection.change("POST", `${reservationPath(name)}/bind`, { jobs });
  }

  unbind(name: string, jobs: number[]): Promise<views.ReservationView> {
    return this.connection.change("POST", `${reservationPath(name)}/unbind`, { jobs });
  }

  events(query: api.EventsQuery = {}): Promise<views.EventView[]> {
    return this.connection.read("/v1/events", query);
  }

  /** Each event once, in order, until the caller leaves. */
  followEvents(options: api.FollowEventsQuery & StreamOptions = {}): AsyncGenerator<views.EventView> {
    return followEvents(this.connection, options);
  }

  async audit(): Promise<views.AuditView> {
    await this.me();
    return this.connection.read("/v1/audit", {}, LONG_WORK_MS);
  }

  /** The stream fails if the backup is cut short or, unless `onLosses` is given, lacks a blob. */
  async backup(options: BackupOptions = {}): Promise<Readable> {
    await this.me();
    const { checkedBackup } = await import("./transfers/backup.ts");
    const response = await this.connection.open("/v1/backup", {}, { workMs: LONG_WORK_MS });
    return Readable.from(checkedBackup(chunks<Buffer>(response, LONG_WORK_MS), options), { objectMode: false });
  }
}

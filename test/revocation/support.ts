import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import { describe, expect } from "vitest";
import { caller } from "../server/support.ts";
import type { ClusterPlan, TestCluster } from "../support/cluster.ts";
import type { Postgres } from "../support/postgres.ts";
import { needsPostgres, story, usePostgres } from "../support/stories.ts";

type Tell = (name: string, plan: ClusterPlan, tell: (cluster: TestCluster) => Promise<void>) => void;

/** A suite whose stories each have two servers on a database of their own. */
export function onTwoServers(name: string, suite: (tell: Tell, postgres: () => Postgres) => void): void {
  describe.runIf(needsPostgres())(name, () => {
    const postgres = usePostgres();
    const onPostgres = (plan: ClusterPlan) => async () => ({
      servers: 2,
      database: await postgres().createDatabase(),
      ...plan,
    });
    suite((title, plan, tell) => story(title, onPostgres(plan), tell), postgres);
  });
}

/** What `open` makes through each server: one is the leader, and the other forwards to it. */
export function throughEach<T>(cluster: TestCluster, open: (url: string) => T): Promise<Awaited<T>[]> {
  return Promise.all(cluster.servers.map(({ url }) => open(url)));
}

export async function expectRefused(cluster: TestCluster, token: string, cause: RegExp, line = "GET /v1/me") {
  for (const answer of await throughEach(cluster, (url) => caller(url, token)(line)))
    expect(answer).toMatchObject({ status: 401, message: expect.stringMatching(cause) });
}

export async function statuses(cluster: TestCluster, token: string, line = "GET /v1/me"): Promise<number[]> {
  return (await throughEach(cluster, (url) => caller(url, token)(line))).map(({ status }) => status);
}

export async function signIn(url: string, token: string): Promise<string> {
  return (await caller(url, token)("POST /v1/sessions")).body.token;
}

export function closing(stream: Duplex | IncomingMessage): Promise<unknown> {
  return new Promise((resolve) => stream.on("error", () => {}).once("close", resolve));
}

/** A request to a service's echo, which stays open until somebody ends it. */
export async function openCall(url: string, service: string, token: string) {
  const headers = { authorization: `Bearer ${token}` };
  const outgoing = request(`${url}/services/${service}/echo`, { method: "POST", headers, agent: false });
  outgoing.on("error", () => {}).flushHeaders();
  const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
  expect(answer.statusCode).toBe(200);
  return {
    ended: closing(answer.resume()),
    async echoes(): Promise<string> {
      outgoing.write("still here");
      return String((await once(answer, "data"))[0]);
    },
  };
}

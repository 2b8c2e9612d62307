import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { Berth, JobSpec, ServiceSpec } from "../../src/client/index.ts";
import { until } from "./until.ts";

export const REPLICA = [process.execPath, fileURLToPath(new URL("replica.mjs", import.meta.url))];

type Plan = Partial<Omit<ServiceSpec, "replicas">> & { replicas?: number | ServiceSpec["replicas"]; env?: object };

/** A service of replica.mjs, which needs no token unless the plan says so. */
export function serviceSpec(name: string, { replicas = 1, env, ...service }: Plan = {}, job: JobSpec = {}): JobSpec {
  const range = typeof replicas === "number" ? { min: replicas, max: replicas } : replicas;
  const probes = [{ url: "/health", intervalMs: 200 }];
  return {
    name,
    command: REPLICA,
    cpus: 0.1,
    env: { VERSION: "1", ...env },
    service: { port: "auto", auth: false, replicas: range, probes, ...service },
    ...job,
  };
}

/** Waits until just so many replicas run, all ready and of the latest version. */
export async function settled(client: Berth, name: string, replicas: number): Promise<void> {
  const done = async (): Promise<boolean> => {
    const { service, counts } = await client.job(name, { tasks: 0 });
    return service?.updated === replicas && counts.running === replicas;
  };
  await until(done, { what: `${name} to settle at ${replicas}` });
}

export async function deploy(client: Berth, name: string, plan: Plan = {}, job: JobSpec = {}): Promise<void> {
  const { service } = (await client.submit(serviceSpec(name, plan, job))).job;
  await settled(client, name, service?.replicas ?? 0);
}

/** Unlike `fetch`, it sends any header, follows no redirect and never tries again. */
export async function ask(
  url: string,
  { body, ...options }: { method?: string; headers?: object; body?: string | Buffer } = {},
) {
  const [answer] = (await once(request(url, { ...options, agent: false } as object).end(body), "response")) as [
    IncomingMessage,
  ];
  const said = await text(answer);
  return { status: answer.statusCode, headers: answer.headers, text: said, json: () => JSON.parse(said) };
}

/** A request that stays under way until it is ended, and whose pieces come back one by one. */
export async function openEcho(base: string) {
  const outgoing = request(`${base}echo`, { method: "POST", agent: false });
  outgoing.on("error", () => {}).flushHeaders();
  const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
  const pieces = answer.setEncoding("utf8")[Symbol.asyncIterator]();
  return {
    async say(piece: string): Promise<string> {
      outgoing.write(piece);
      return (await pieces.next()).value;
    },
    async end(): Promise<boolean> {
      outgoing.end();
      return Boolean((await pieces.next()).done) && answer.complete;
    },
  };
}

/** Callers that each send one request after another, half of them with a body that cannot be sent twice. */
export class SteadyLoad {
  readonly answers: { version: string; node: string; pid: number }[] = [];
  readonly failures: { method: string; cause: string }[] = [];
  private stopped = false;
  private readonly callers: Promise<void>[];

  constructor(base: string) {
    this.callers = ["GET", "POST", "GET", "POST"].map((method) => this.call(`${base}slow`, method));
  }

  /** Waits for so many more answers, and returns them. */
  async more(count = 20): Promise<SteadyLoad["answers"]> {
    const from = this.answers.length;
    await until(() => this.answers.length >= from + count, { what: `${count} more answers` });
    return this.answers.slice(from);
  }

  async stop(): Promise<SteadyLoad["failures"]> {
    this.stopped = true;
    await Promise.all(this.callers);
    return this.failures;
  }

  private async call(url: string, method: string): Promise<void> {
    // A test that fails does not stop its load, so the load ends by itself when nothing answers any more.
    while (!this.stopped && this.failures.length < 1_000) {
      try {
        const answer = await ask(url, { method, body: method === "POST" ? "payload" : undefined });
        if (answer.status === 200) this.answers.push(answer.json());
        else this.failures.push({ method, cause: answer.text });
      } catch (error) {
        this.failures.push({ method, cause: String(error) });
      }
    }
  }
}

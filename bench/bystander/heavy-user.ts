import { once, setMaxListeners } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { Berth, hasEnded, type JobSpec, RefusedError } from "../../src/client/index.ts";
import { readDocuments } from "../../src/formats/read.ts";
import type { ErrorBody } from "../../src/model/wire/api.ts";
import { figure } from "../samples.ts";
import type { LoadPlan, Tally } from "./load.ts";

/** A refusal costs a caller almost nothing, so without a pause it would take a core for itself. */
const PAUSE_AFTER_REFUSAL_MS = 50;
const LONGEST_MESSAGE = 100;

type Body = string | Buffer | Iterable<Buffer>;

/** Numbers are left out, so that refusals of one kind are counted together. */
function refusal(message: string): string {
  return `refused (${message.replace(/\d+/g, "N").slice(0, LONGEST_MESSAGE)})`;
}

/** The user behind a load. Floods go through plain HTTP, which neither parses replies nor repeats requests. */
export class HeavyUser {
  readonly berth: Berth;
  readonly tally: Tally = {};
  private readonly time = new AbortController();
  readonly signal: AbortSignal = this.time.signal;
  readonly timeUp: Promise<unknown> = once(this.signal, "abort");
  private readonly agent = new Agent({ keepAlive: true });

  constructor(readonly plan: LoadPlan) {
    this.berth = new Berth({ server: plan.url, token: plan.token });
    setMaxListeners(0, this.signal);
  }

  stopAfter(ms: number): void {
    setTimeout(() => this.time.abort(), ms);
  }

  count(outcome: string, more = 1): void {
    this.tally[outcome] = (this.tally[outcome] ?? 0) + more;
  }

  /** Counts `work` as done, refused, or still waiting when the time was up. */
  async attempt<T>(what: string, work: Promise<T>): Promise<T | undefined> {
    try {
      const done = await Promise.race([work.then((value) => ({ value })), this.timeUp.then(() => undefined)]);
      this.count(`${what} ${done ? "done" : "still waiting"}`);
      return done?.value;
    } catch (error) {
      if (error instanceof RefusedError) this.count(`${what} ${refusal(error.message)}`);
      else this.count(`${what} ${this.signal.aborted ? "still waiting" : "cut off"}`);
      await sleep(PAUSE_AFTER_REFUSAL_MS);
      return undefined;
    }
  }

  /** Each of `callers` begins its next turn as soon as the last has ended. */
  async flood(what: string, callers: number, turn: (number: number) => Promise<unknown>): Promise<void> {
    let turns = 0;
    await times(callers, async () => {
      while (!this.signal.aborted) await this.attempt(what, turn(turns++));
    });
  }

  /** Sends a request such as `GET /v1/jobs`, and leaves the reply's body unread. It rejects for a refusal. */
  async open(line: string, body: Body = ""): Promise<IncomingMessage> {
    const [method, path] = line.split(" ");
    const headers = { authorization: `Bearer ${this.plan.token}`, "content-type": "application/json" };
    const outgoing = request(`${this.plan.url}${path}`, { method, headers, agent: this.agent });
    outgoing.on("error", () => {});
    if (typeof body === "string" || Buffer.isBuffer(body)) outgoing.end(body);
    else Readable.from(body).pipe(outgoing);
    const [reply] = (await once(outgoing, "response")) as [IncomingMessage];
    if (reply.statusCode === 200) return reply.on("error", () => {});
    throw new RefusedError((JSON.parse(await text(reply)) as ErrorBody).error);
  }

  /** Reads the reply, and drops it. */
  async send(line: string, body?: Body): Promise<void> {
    await finished((await this.open(line, body)).resume());
  }

  /** Submits a job, leaves it alone until the time is up, and cancels it if it is still live. */
  async runJob(spec: JobSpec): Promise<void> {
    const reply = await this.attempt("submissions", this.berth.submit(spec));
    await this.timeUp;
    if (!reply) return;
    const { id, state, counts, reason } = await this.berth.job(reply.job.id, { tasks: 0 });
    const tasks = Object.entries(counts).flatMap(([name, count]) => (count ? [`${figure(count)} ${name}`] : []));
    this.count(`job ${state} (${[...tasks, ...(reason ? [reason.slice(0, LONGEST_MESSAGE)] : [])].join(", ")})`);
    if (hasEnded(state)) return;
    await this.berth.cancel(id);
    this.count("cancels done");
  }
}

export function times<T>(count: number, work: (number: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: count }, (_, number) => work(number)));
}

/** The workflow that a file of that text describes. */
export function workflowOf(yaml: string): JobSpec {
  const context = { fileName: "load.yaml", env: {}, nowMs: Date.now(), timeZone: "UTC" };
  const [document] = readDocuments(Buffer.from(yaml), context).documents;
  if (document?.type !== "workflow") throw new Error("the load's file is not a workflow");
  return document.spec;
}

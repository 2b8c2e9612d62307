import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Berth } from "../../client/berth.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import { InputError } from "../../model/base/refusal.ts";
import { hasEnded } from "../../model/base/states.ts";
import type { PortMapping } from "../../model/job/session-spec.ts";
import { systemReason } from "../../platform/os/files.ts";
import { type ClientOptions, connect } from "../connection/connect.ts";
import { watchJob } from "../follow/watch.ts";
import { describeOutcome } from "../jobs/outcome.ts";
import { exit } from "../terminal/exit.ts";
import { inform, print, toJson, warn } from "../terminal/output.ts";

const LOOPBACK = "127.0.0.1";

/** Listens on loopback. Its job may come later, so that a port that is taken is known before anything is submitted. */
export class Forwarder {
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true, pauseOnConnect: true });
  private lastWarning: string | undefined;

  static async listen(mapping: PortMapping): Promise<Forwarder> {
    const forwarder = new Forwarder(mapping);
    await once(forwarder.server.listen(mapping.local, LOOPBACK), "listening").catch((error) => {
      const reason = error.code === "EADDRINUSE" ? "it is in use" : systemReason(error);
      throw new InputError(
        `cannot listen on port ${mapping.local}: ${reason}; write another as LOCAL:${mapping.remote}`,
      );
    });
    return forwarder;
  }

  private constructor(readonly mapping: PortMapping) {}

  get address(): string {
    return `${LOOPBACK}:${(this.server.address() as AddressInfo).port}`;
  }

  /** Each connection goes to the attempt that runs at the time. */
  serve(berth: Berth, job: number): void {
    this.server.on("connection", (client) => {
      client.on("error", () => undefined);
      this.relay(berth, job, client).catch((error: Error) => {
        if (error.message !== this.lastWarning) warn(`${this.address}: ${error.message}`);
        this.lastWarning = error.message;
        client.destroy();
      });
    });
  }

  private async relay(berth: Berth, job: number, client: Socket): Promise<void> {
    const { remote, task } = this.mapping;
    const upstream = await berth.dial(job, remote, { task });
    this.lastWarning = undefined;
    if (client.destroyed) return void upstream.destroy();
    client.once("close", () => upstream.destroySoon());
    upstream.once("close", () => client.destroySoon());
    client.pipe(upstream).pipe(client);
  }
}

export async function forward(
  ref: string,
  mappings: PortMapping[],
  options: ClientOptions & { task?: number },
): Promise<void> {
  const berth = await connect(options);
  const [job, me] = await Promise.all([berth.job(ref, { tasks: 0 }), berth.me()]);
  // The server checks these too, but not until somebody connects to a port.
  if (job.user !== me.name) {
    const message = `job ${job.id} is ${job.user}'s, and only they may enter it or its ports`;
    throw new RefusedError({ code: "forbidden", message });
  }
  if (hasEnded(job.state)) throw new RefusedError({ code: "conflict", message: `job ${job.id} has ended` });

  const forwarders = await Promise.all(mappings.map((each) => Forwarder.listen({ ...each, task: options.task })));
  for (const forwarder of forwarders) forwarder.serve(berth, job.id);
  const listed = forwarders.map(({ address, mapping }) => ({ address, port: mapping.remote }));
  if (options.json) print(toJson(listed));
  else for (const { address, port } of listed) print(`${address} -> port ${port} of job ${job.id}`);
  const end = await watchJob(berth, job.id, {});
  inform(describeOutcome(end.job, end.task));
  exit(0);
}

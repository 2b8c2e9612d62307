import { type Exchange, Failover, type Outcome } from "../../src/client/transport/failover.ts";
import type { Cancel } from "../../src/model/base/host.ts";
import type { Result } from "../../src/model/base/refusal.ts";
import type { JobSpec } from "../../src/model/job/spec.ts";
import { toSubmission } from "../../src/model/submission/split.ts";
import type { Reply, Request, RequestType } from "../../src/model/wire/requests.ts";
import type { Envelope } from "../../src/server/loop/leader.ts";
import { Machine, Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";
import { API } from "./endpoints.ts";
import type { Server } from "./server.ts";

export interface ClientObserver {
  /** A client gave its caller this outcome. */
  answered?(envelope: Envelope, outcome: Outcome<Reply>): void;
}

interface ClientWorld extends Simulation<ClientObserver> {
  callsOpen: number;
  server(name: string): Server;
}

/** One request, and once it is known, what its client was told. */
export interface Call<Type extends RequestType = RequestType> {
  envelope: Envelope<Type>;
  outcome?: Outcome<Reply<Type>>;
}

function describe({ envelope: { request }, outcome }: Call): string {
  const asked = JSON.stringify(request, (_, value) => value ?? undefined).replaceAll('"', "");
  if (!outcome?.ok) return `is refused: ${outcome?.error.message} (${asked})`;
  return request.type === "submit"
    ? `has job ${(outcome.value as Reply<"submit">).job.id} (${asked})`
    : `has done ${asked}`;
}

/** One user's client: the production `Failover`, over the virtual network. */
export class Client {
  private readonly process: Process;
  private readonly failover: Failover<Envelope, Reply>;
  private requests = 0;

  constructor(
    private readonly world: ClientWorld,
    readonly user: string,
    servers: string[],
  ) {
    this.process = new Process(new Machine(world, user));
    this.failover = new Failover({
      servers,
      clock: this.process,
      newKey: () => `${user}-${this.requests}`,
      transport: {
        send: (server, envelope, key, exchange) => this.tryOnce(server, { ...envelope, key: key ?? "" }, exchange),
      },
    });
  }

  /** Every job but a service or a schedule gets a name of its own, by which the checks know it. */
  submit(spec: JobSpec): Call<"submit"> {
    // Text is its own best hash, and the cheapest.
    const { submission, contents } = toSubmission(
      { name: `${this.user}-${this.requests + 1}`, ...spec },
      (text) => text,
    );
    return this.send<"submit">({ type: "submit", job: submission }, contents);
  }

  send<Type extends RequestType>(request: Request<Type>, contents?: Envelope["contents"]): Call<Type> {
    const { world, user } = this;
    const key = `${user}-${++this.requests}`;
    const call: Call = { envelope: { caller: user, key, fingerprint: key, request: request as Request, contents } };
    world.callsOpen++;
    this.failover.call(call.envelope, { changing: true }, (outcome) => {
      call.outcome = outcome;
      world.callsOpen--;
      world.note(user, () => describe(call));
      for (const observer of world.observers) observer.answered?.(call.envelope, outcome);
    });
    return call as unknown as Call<Type>;
  }

  private tryOnce(server: string, envelope: Envelope, exchange: Exchange<Reply>): Cancel {
    const { random, faultRates } = this.world;
    const target = this.world.server(server);
    const socket = target.dial(API, this.process, {
      receive(result: Result<Reply>): void {
        socket.closeSilently();
        if (!random.chance(faultRates.replyLost)) exchange.answered(result);
        else if (random.chance(0.7)) exchange.failed("the connection was reset");
        socket.far?.cut(true);
      },
      closed: () => exchange.failed("the connection closed"),
    });
    if (random.chance(faultRates.replyLost / 4)) socket.stalledUntilMs = this.world.clock.nowMs + random.int(500, 6000);
    if (target.process.alive) this.process.after(0, () => exchange.progressed());
    socket.send(envelope);
    return () => socket.close();
  }
}

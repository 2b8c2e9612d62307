import { request } from "node:http";
import type { Socket } from "node:net";
import type { Cancel } from "../../model/base/host.ts";
import { formatDuration } from "../../model/base/quantities.ts";
import type { Probe } from "../../model/service/spec.ts";
import { describeError } from "../../platform/errors.ts";
import { FairLimiter, limiterWithReserve } from "../../platform/fairness/fair-limiter.ts";
import { responseTo } from "../../platform/network/responses.ts";
import type { AttemptPort } from "../ipc/messages.ts";
import type { AttemptPorts } from "./attempt-ports.ts";

/** The status decides, so more than this of a probe's answer is not waited for. */
const LONGEST_ANSWER_BYTES = 1024 * 1024;

export function probe(
  ports: AttemptPorts,
  target: AttemptPort,
  spec: Probe | null,
  timeoutMs: number,
  done: (failure: string | null) => void,
): Cancel {
  const { port } = target;
  const abort = new AbortController();
  const what = spec ? `${(spec.method ?? "get").toUpperCase()} ${spec.url ?? "/"}` : `port ${port}`;
  const cancel = (): void => {
    clearTimeout(timer);
    abort.abort();
  };
  const finish = (problem: string | null): void => {
    if (abort.signal.aborted) return;
    cancel();
    done(problem && `${what}: ${problem}`);
  };
  const timer = setTimeout(
    () => finish(`no answer within ${formatDuration(timeoutMs)}`),
    Math.min(timeoutMs, 2 ** 31 - 1),
  );
  ports
    .connect(target, abort.signal)
    .then(({ socket }) => spec && ask(socket, port, spec))
    .then(finish, (error) => finish(describeError(error)));
  return cancel;
}

async function ask(
  socket: Socket,
  port: number,
  { method, url = "/", headers = [], body }: Probe,
): Promise<string | null> {
  const path = url.replace(/[^!-~]+/g, encodeURIComponent);
  const sent = request({ host: "localhost", port, method, path, createConnection: () => socket });
  for (const { name, value } of headers) sent.setHeader(name, value);
  const answer = await responseTo(sent, body);
  // Hanging up in mid-answer would fill the replica's log with broken pipes.
  let bytes = 0;
  for await (const piece of answer) {
    bytes += piece.length;
    if (bytes > LONGEST_ANSWER_BYTES) break;
  }
  const status = answer.statusCode ?? 0;
  return status >= 200 && status < 300 ? null : `HTTP ${status}`;
}

/** One user's probes on a node begin at least this far apart. */
const SPACING_MS = 2;

/** Shares the agent's time and descriptors among users' probes. One that waits is late, and has not failed. */
export class ProbeTurns {
  private readonly pace = new FairLimiter({ perUser: 1 });
  private readonly running: FairLimiter;

  constructor(mostAtOnce: number) {
    this.running = limiterWithReserve(mostAtOnce);
  }

  /** Runs `probe` in that user's turn. It has ended when it calls back, or is cancelled. */
  run(user: string, probe: (ended: () => void) => Cancel): Cancel {
    const abort = new AbortController();
    const { signal } = abort;
    const begin = async (): Promise<void> => {
      setTimeout(await this.pace.take(user, 1, signal), SPACING_MS).unref();
      const release = await this.running.take(user, 1, signal);
      if (signal.aborted) return release();
      const cancel = probe(release);
      signal.addEventListener("abort", () => {
        cancel();
        release();
      });
    };
    begin().catch((error) => {
      if (!signal.aborted) throw error;
    });
    return () => abort.abort();
  }
}

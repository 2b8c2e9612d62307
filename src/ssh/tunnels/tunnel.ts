import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import type { Log } from "../../model/base/host.ts";
import { forwardArguments } from "../login/arguments.ts";
import { SshSession } from "../login/session.ts";
import { HostFailure } from "../protocol/failure.ts";
import type { Question, TunnelRecord } from "./records.ts";

const PAUSE_MS = { first: 250, most: 30_000 };
const CHECK_MS = 2000;
const CHECKS_FOR_INSTALLING = 150;

/** Linux's limit. */
const SOCKET_PATH_BYTES = 107;

/**
 * sshd has made each socket under a name of this login's own, since the last login may still hold the real one: a
 * host takes long to notice that a laptop has gone. Each line of input then asks whether the agent is still there.
 * A number says for how many lines to wait for one that is yet to be installed.
 */
const HOLD = `
agent=$1 marker=$2 suffix=$3
shift 3
for socket; do
  test -S "$socket$suffix" || { say unforwarded; exit; }
  mv -f "$socket$suffix" "$socket"
done
say up
while read -r expected; do
  checks=\${expected:-$((checks - 1))}
  if test -f "$agent" || test -f "$marker"; then checks=0; fi
  test "$checks" -ge 0 || { rm -f "$@"; say gone; exit; }
done
`;

export interface TunnelEvents {
  /** A try has succeeded or failed, or the tunnel was up when it was asked. */
  answer(question: Question, failure: HostFailure | null): void;
  /** The host's agent has been removed. */
  gone(): void;
}

function unforwarded(why: string): HostFailure {
  return new HostFailure("server-unreachable", `cannot reach the server, which listens on loopback only: ${why}`);
}

/** Keeps one login to a host going, through which its agent reaches this machine. */
export class Tunnel {
  private session: SshSession | undefined;
  private state: "down" | "trying" | "up" | "closed" = "down";
  private timer: NodeJS.Timeout | undefined;
  private failures = 0;
  private question: Question | undefined;

  constructor(
    readonly record: TunnelRecord,
    private readonly events: TunnelEvents,
    private readonly log: Log,
  ) {}

  /** The first question opens the tunnel. */
  ask(question: Question): void {
    if (question.id === this.question?.id) return;
    this.question = question;
    if (this.state === "up") this.confirm();
    if (this.state === "down") void this.keep();
  }

  async close(): Promise<void> {
    this.state = "closed";
    clearTimeout(this.timer);
    await this.session?.close();
  }

  private async keep(): Promise<void> {
    clearTimeout(this.timer);
    this.state = "trying";
    const failure = await this.hold().catch((error: Error) => unforwarded(error.message));
    clearTimeout(this.timer);
    if (this.isClosed()) return;
    this.state = "down";
    if (this.failures === 0) this.log.warn({ node: this.record.node, reason: failure.message }, "tunnel down");
    if (this.question) this.events.answer(this.question, failure);
    this.timer = setTimeout(() => this.keep(), Math.min(PAUSE_MS.first * 2 ** this.failures++, PAUSE_MS.most));
  }

  /** Lasts as long as one login. */
  private async hold(): Promise<HostFailure> {
    const { route, agent, sudoMarker = "", forwards } = this.record;
    const suffix = `.${randomBytes(3).toString("hex")}`;
    const sockets = forwards.map(({ socket }) => socket);
    if (sockets.some((socket) => Buffer.byteLength(socket + suffix) > SOCKET_PATH_BYTES))
      return unforwarded("the path of the login's home is too long for a tunnel's socket");
    const authSocket = this.question?.authSocket;
    let refusal: HostFailure | undefined;
    const onAnswer = (answer: string): void => {
      if (this.isClosed()) return;
      if (answer === "up") this.opened();
      else if (answer === "gone") this.events.gone();
      else refusal = unforwarded("its sshd allows no tunnel (see AllowTcpForwarding and AllowStreamLocalForwarding)");
    };
    this.session = new SshSession(
      route,
      { text: HOLD, args: [agent, sudoMarker, suffix, ...sockets] },
      {
        ssh: forwards.flatMap(({ socket, server }) => forwardArguments(socket + suffix, server)),
        env: authSocket && existsSync(authSocket) ? { SSH_AUTH_SOCK: authSocket } : {},
        onAnswer,
      },
    );
    const failure = await this.session.ended;
    return refusal ?? failure ?? unforwarded("its tunnel was closed");
  }

  private opened(): void {
    this.state = "up";
    this.failures = 0;
    this.log.info({ node: this.record.node }, "tunnel up");
    this.timer = setInterval(() => this.session?.input.write("\n"), CHECK_MS);
    this.confirm();
  }

  private confirm(): void {
    this.session?.input.write(`${CHECKS_FOR_INSTALLING}\n`);
    if (this.question) this.events.answer(this.question, null);
  }

  private isClosed(): boolean {
    return this.state === "closed";
  }
}

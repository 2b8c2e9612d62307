import type { Link, Peer } from "../../src/model/base/host.ts";
import type { Program } from "./machine.ts";

/** One end of a connection, which like TCP delivers in order until it breaks. */
export class Socket<Out, In> implements Link<Out> {
  peer: Peer<In> | undefined;
  far: Socket<In, Out> | undefined;
  stalledUntilMs = 0;
  private open = true;
  /** Nothing more reaches it, not even the news that the other end has closed. */
  private deaf = false;
  private lastArrivalMs = 0;

  constructor(readonly program: Program) {
    program.sockets.add(this);
  }

  /** Neither end has closed, and nothing between them is broken. */
  get isWhole(): boolean {
    return this.open && !this.deaf && this.far?.open === true && !this.far.deaf;
  }

  send(message: Out): void {
    if (this.open) this.transmit((far) => far.peer?.receive(message));
  }

  close(): void {
    if (this.open) this.transmit((far) => far.hangUp());
    this.vanish();
  }

  /** Closes without a word to the other end. */
  vanish(): void {
    this.open = false;
    this.program.sockets.delete(this);
  }

  /** Loses all that is on its way here. Unless `noticed`, this end is left half open. */
  sever(noticed: boolean): void {
    const { world } = this.program.machine;
    this.deaf = true;
    if (noticed) world.agenda.after(world.latencyMs(), this.program, () => this.hangUp());
  }

  transmit(arrive: (far: Socket<In, Out>) => void): void {
    const { far } = this;
    if (!far) return;
    const from = this.program.machine;
    const to = far.program.machine;
    const { agenda } = from.world;
    const sentMs = from === to ? agenda.nowMs : Math.max(agenda.nowMs, from.isolatedUntilMs, to.isolatedUntilMs);
    const travelMs = from === to ? 0 : from.world.latencyMs();
    this.lastArrivalMs = Math.max(this.lastArrivalMs, this.stalledUntilMs, sentMs + travelMs);
    agenda.after(this.lastArrivalMs - agenda.nowMs, far.program, () => {
      if (far.open && !far.deaf) arrive(far);
    });
  }

  private hangUp(): void {
    if (!this.open) return;
    this.vanish();
    this.peer?.closed();
  }
}

/** Connects two programs. The connection is refused if the second is dead. */
export function dial<Up, Down>(
  from: Program,
  peer: Peer<Down>,
  to: Program,
  accept: (link: Socket<Down, Up>) => Peer<Up>,
): Socket<Up, Down> {
  const near = new Socket<Up, Down>(from);
  near.peer = peer;
  if (!to.alive) {
    near.sever(true);
    return near;
  }
  near.far = new Socket<Down, Up>(to);
  near.far.far = near;
  near.transmit((far) => {
    far.peer = accept(far);
  });
  return near;
}

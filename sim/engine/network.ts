import type { Link, Peer } from "../../src/model/base/host.ts";
import type { Process } from "./machine.ts";

/** One end of a connection, which like TCP delivers in order until it breaks. */
export class Socket<Out, In> implements Link<Out> {
  peer: Peer<In> | undefined;
  far: Socket<In, Out> | undefined;
  stalledUntilMs = 0;
  private open = true;
  /** Nothing more reaches it, not even the news that the other end has closed. */
  private isCut = false;
  private lastArrivalMs = 0;

  constructor(readonly process: Process) {
    process.sockets.add(this);
  }

  /** Neither end has closed, and nothing between them is broken. */
  get isIntact(): boolean {
    return this.open && !this.isCut && this.far?.open === true && !this.far.isCut;
  }

  send(message: Out): void {
    if (this.open) this.transmit((far) => far.peer?.receive(message));
  }

  close(): void {
    if (this.open) this.transmit((far) => far.hangUp());
    this.closeSilently();
  }

  /** Closes without a word to the other end. */
  closeSilently(): void {
    this.open = false;
    this.process.sockets.delete(this);
  }

  /** Loses all that is on its way here. Unless `noticed`, this end is left half open. */
  cut(noticed: boolean): void {
    const { world } = this.process.machine;
    this.isCut = true;
    if (noticed) world.clock.after(world.latencyMs(), this.process, () => this.hangUp());
  }

  transmit(arrive: (far: Socket<In, Out>) => void): void {
    const { far } = this;
    if (!far) return;
    const from = this.process.machine;
    const to = far.process.machine;
    const { clock } = from.world;
    const sentMs = from === to ? clock.nowMs : Math.max(clock.nowMs, from.isolatedUntilMs, to.isolatedUntilMs);
    const travelMs = from === to ? 0 : from.world.latencyMs();
    this.lastArrivalMs = Math.max(this.lastArrivalMs, this.stalledUntilMs, sentMs + travelMs);
    clock.after(this.lastArrivalMs - clock.nowMs, far.process, () => {
      if (far.open && !far.isCut) arrive(far);
    });
  }

  private hangUp(): void {
    if (!this.open) return;
    this.closeSilently();
    this.peer?.closed();
  }
}

/** Connects two processes. The connection is refused if the second is dead. */
export function dial<Up, Down>(
  from: Process,
  peer: Peer<Down>,
  to: Process,
  accept: (link: Socket<Down, Up>) => Peer<Up>,
): Socket<Up, Down> {
  const near = new Socket<Up, Down>(from);
  near.peer = peer;
  if (!to.alive) {
    near.cut(true);
    return near;
  }
  near.far = new Socket<Down, Up>(to);
  near.far.far = near;
  near.transmit((far) => {
    far.peer = accept(far);
  });
  return near;
}

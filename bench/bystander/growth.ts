import { isAlive, signal } from "../../test/support/pids.ts";
import { residentMibOf } from "../benchmark.ts";

export const DAEMONS = ["server", "agent", "launcher"] as const;
export type Daemon = (typeof DAEMONS)[number];

/** Four times the target is proof enough, and the machine keeps its memory. */
const RUNAWAY_MIB = 1024;
const LOOK_EVERY_MS = 50;

/** Watches how far each daemon's resident set rises over its level at the start. */
export class Growth {
  readonly mib: Record<Daemon, number> = { server: 0, agent: 0, launcher: 0 };
  /** Rejects when a daemon has ended, or has grown so far that it was killed. */
  readonly failure: Promise<never>;
  private readonly startMib = new Map<Daemon, number>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly pids: Record<Daemon, number>) {
    for (const daemon of DAEMONS) this.startMib.set(daemon, residentMibOf(pids[daemon], "now"));
    this.failure = new Promise((_, reject) => {
      this.timer = setInterval(() => {
        try {
          for (const daemon of DAEMONS) this.look(daemon);
        } catch (error) {
          this.stop();
          reject(error);
        }
      }, LOOK_EVERY_MS);
    });
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private look(daemon: Daemon): void {
    const pid = this.pids[daemon];
    if (!isAlive(pid)) throw new Error(`the ${daemon} ended`);
    // The kernel keeps the peak, so none is missed between two looks.
    const grownMib = residentMibOf(pid, "peak") - (this.startMib.get(daemon) ?? 0);
    if (grownMib > this.mib[daemon]) this.mib[daemon] = grownMib;
    if (this.mib[daemon] <= RUNAWAY_MIB) return;
    signal(pid, "SIGKILL");
    throw new Error(`the ${daemon} grew by more than ${RUNAWAY_MIB} MiB, and was killed`);
  }
}

import type { Cancel } from "../../src/model/base/host.ts";
import type { Hash } from "../../src/model/base/ids.ts";
import type { Bundle } from "../../src/model/job/file-spec.ts";
import { sha256 } from "../../src/platform/hash.ts";
import type { Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";

/** The virtual blob store, which at times refuses everything, or takes long over it. */
export class BlobStore {
  readonly blobs = new Map<Hash, Buffer>();
  failingUntilMs = 0;
  slowUntilMs = 0;

  constructor(private readonly world: Simulation) {}

  /** Answers with what it has stored, or with why it has not. It may have stored it all the same. */
  put(sender: Process, content: Buffer, done: (answer: Bundle | string) => void): Cancel {
    const { clock, random } = this.world;
    const isSlow = this.slowUntilMs > clock.nowMs;
    return sender.after(random.int(1, 20) + (isSlow ? random.int(0, this.slowUntilMs - clock.nowMs) : 0), () => {
      if (isSlow) this.world.count("the blob store is slow");
      if (this.failingUntilMs > clock.nowMs) {
        this.world.count("the blob store refuses an upload");
        return done("the blob store is full");
      }
      const blob = sha256(content.toString("latin1"));
      this.blobs.set(blob, content);
      done(random.chance(this.world.faultRates.replyLost) ? "cut" : { blob, bytes: content.length });
    });
  }
}

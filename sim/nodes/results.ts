import type { UploadSource, UploadWatcher } from "../../src/agent/control/host.ts";
import type { CapturedStreams, StagedOutFiles } from "../../src/agent/ipc/messages.ts";
import { type Capture, STREAMS } from "../../src/agent/launcher/output/capture.ts";
import type { Cancel } from "../../src/model/base/host.ts";
import type { AttemptId } from "../../src/model/base/ids.ts";
import type { OutputStream } from "../../src/model/wire/protocol.ts";
import type { Process } from "../engine/machine.ts";
import type { Simulation } from "../engine/simulation.ts";
import type { BlobStore } from "../store/blobs.ts";
import type { VirtualDisk } from "./disk.ts";

/** What tasks write, and how it leaves their nodes. */

/** In place of a gibibyte. */
export const OUTPUT_LIMIT_BYTES = 64 * 1024;
export const OUTPUT_DIRECTORY = "/output";
export const SCRATCH = "/scratch";
export const FILE_NAME = "model";

const CHUNK_BYTES = 8 * 1024;
const INSPECT_MS = 250;

/** No stretch of it is like another, so that a byte out of place shows. */
export const TEXT = Buffer.from(Array.from({ length: 50_000 }, (_, line) => line).join("\n"));

/** Where a task's file lies. Readable or not, it is its download. */
export function fileOf(attempt: AttemptId): string {
  return `${SCRATCH}/${attempt}`;
}

/** One task's output, through the production `Capture`, and its file. */
export class Results {
  /** All that it has written so far. */
  readonly written: Record<OutputStream, Buffer> = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  file: Buffer | undefined;
  private readonly toWrite: Record<OutputStream, Buffer>;
  private held = false;
  private over = false;
  private onFlushed: (() => void) | undefined;
  /** How much of each stream it may have written by now. */
  private share = 0;

  constructor(
    private readonly world: Simulation,
    private readonly disk: VirtualDisk,
    private readonly launcher: Process,
    private readonly capture: Capture,
    private readonly attempt: AttemptId,
    answer: Buffer | null,
  ) {
    const { random, faultRates } = world;
    const text = (): Buffer => {
      const bytes = random.chance(faultRates.taskWrites) ? random.oneOf(100, 100, 20_000, 20_000, 40_000, 100_000) : 0;
      return TEXT.subarray(attempt % 1000, (attempt % 1000) + bytes);
    };
    this.toWrite = { stdout: answer ?? text(), stderr: random.chance(0.3) ? text() : Buffer.alloc(0) };
    if (!answer && random.chance(faultRates.taskWrites / 2)) this.file = Buffer.from(`the model of attempt ${attempt}`);
    if (this.toWrite.stdout.length + this.toWrite.stderr.length === 0) return;
    capture.setPaused = (held) => {
      this.held = held;
      if (held) world.count("a task waits for its reader");
      else launcher.after(0, () => this.flow());
    };
    launcher.after(random.int(0, 50), () => this.inspect());
    if (!answer && random.chance(0.8)) this.read({ stdout: 0, stderr: 0 });
  }

  /** Writes all the rest, which may have to wait for a reader. */
  flush(flushed: () => void): void {
    this.share = 1;
    this.onFlushed = flushed;
    this.flow();
  }

  /** For when its processes are gone. */
  seal(): CapturedStreams & StagedOutFiles {
    const { attempt, file, disk, world } = this;
    this.over = true;
    if (!this.launcher.alive) return { stdout: null, stderr: null };
    if (!file) return this.capture.seal();
    const [path, bytes] = [fileOf(attempt), file.length];
    disk.files.set(path, file);
    if (!disk.isFull && world.random.chance(0.5))
      return { ...this.capture.seal(), packed: { [FILE_NAME]: { bytes, pieces: [{ file: path, bytes }] } } };
    if (world.random.chance(0.3)) disk.unreadable.add(path);
    const spot = { directory: path, name: "", vouched: false };
    return { ...this.capture.seal(), inPlace: { [FILE_NAME]: { spot, account: null, bytes, settledMs: 0 } } };
  }

  private inspect(): void {
    if (this.over) return;
    this.share = Math.min(1, this.share + this.world.random.next() / 2);
    this.flow();
    this.capture.persist();
    this.capture.trim();
    this.launcher.after(INSPECT_MS, () => this.inspect());
  }

  private flow(): void {
    for (const stream of this.over ? [] : STREAMS) {
      const all = this.toWrite[stream];
      const due = Math.floor(all.length * this.share);
      for (let at = this.written[stream].length; at < due && !this.held; at = this.written[stream].length) {
        this.written[stream] = all.subarray(0, Math.min(due, at + CHUNK_BYTES));
        if (this.launcher.alive) this.capture.append(stream, this.written[stream].subarray(at));
      }
    }
    if (STREAMS.every((stream) => this.written[stream].length === this.toWrite[stream].length)) this.onFlushed?.();
  }

  /** A slow reader that keeps reading, and so must meet no gap but those of a full disk. */
  private read(positions: Record<OutputStream, number>): void {
    const { capture, launcher, attempt, world } = this;
    launcher.after(world.random.int(20, 200), () => {
      capture.pace.renew();
      for (const stream of this.over ? [] : STREAMS) {
        for (let pieces = 0; pieces < 32 && positions[stream] < capture[stream].bytes; pieces++) {
          const at = positions[stream];
          const data = capture[stream].read(at);
          const gap = capture[stream].gaps().find((each) => each.at <= at && at < each.at + each.bytes);
          if (data ? !data.equals(this.written[stream].subarray(at, at + data.length)) : !gap?.cause.includes("space"))
            world.fail("P10", `the reader of attempt ${attempt} does not get its ${stream} from byte ${at} on`);
          positions[stream] = gap ? gap.at + gap.bytes : at + (data?.length ?? 0);
        }
        capture.pace.sent[stream] = positions[stream];
      }
      if (!this.over) this.read(positions);
      capture.trim();
    });
  }
}

/** An agent's `upload`. */
export function upload(
  disk: VirtualDisk,
  blobStore: BlobStore,
  agent: Process,
  source: UploadSource,
  { done }: UploadWatcher,
): Cancel {
  const files = "spot" in source ? [source.spot.directory] : source.pieces.map(({ file }) => file);
  const content = Buffer.concat(files.flatMap((file) => disk.files.get(file) ?? []));
  if (content.length !== source.bytes) return agent.after(1, () => done({ outcome: "lost", cause: "it is gone" }));
  if (files.some((file) => disk.unreadable.has(file)))
    return agent.after(1, () => done({ outcome: "left", cause: "it cannot be read" }));
  return blobStore.put(agent, content, (answer) =>
    done(typeof answer === "string" ? { outcome: "uploading", cause: answer } : { outcome: "stored", stored: answer }),
  );
}

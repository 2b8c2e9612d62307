import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
import type { Berth } from "../../client/berth.ts";
import type { JobEnd } from "../../client/follow.ts";
import type { RemoteProcess } from "../../client/sessions/remote-process.ts";
import { RefusedError } from "../../client/transport/errors.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import type { JobView } from "../../model/wire/views.ts";
import type { OutputPrinter } from "../follow/printer.ts";
import { watchJob } from "../follow/watch.ts";
import { exitWithError } from "../terminal/exit.ts";
import { inform, write } from "../terminal/output.ts";
import { standardInput } from "../terminal/standard-streams.ts";
import { Forwarder } from "./forward.ts";
import { PipedInput } from "./piped-input.ts";
import { connectTerminal, requireTerminal, terminalVariables } from "./terminal.ts";

const ATTACH_AGAIN_MS = 250;

const NO_INPUT_WHEN_VERIFIED = "a verified task reads no standard input; send a file with --upload, or add </dev/null";

/** Connects a job of `berth run` to this process: to its terminal or piped input, and to its forwarded ports. */
export class InteractiveRun {
  private input: PipedInput | undefined;
  /** Input that no task will read. */
  private unreadableInput: PipedInput | undefined;
  private remote: RemoteProcess | undefined;
  private running = false;
  private session: Promise<void> | undefined;
  private attaching: Promise<void> | undefined;
  /** What has been seen on the terminal, by attempt. Infinite once its exit has been. */
  private readonly shownBytes = new Map<number, number>();

  static async prepare(spec: JobSpec, source: "terminal" | "pipe" | undefined): Promise<InteractiveRun> {
    const terminal = source === "terminal" ? requireTerminal() : undefined;
    const interactiveRun = new InteractiveRun(
      terminal ? { ...spec, stdin: { terminal }, env: { ...terminalVariables(), ...spec.env } } : spec,
      await Promise.all((spec.ports ?? []).map((mapping) => Forwarder.listen(mapping))),
    );
    if (source === "pipe") await interactiveRun.takeInput();
    return interactiveRun;
  }

  private constructor(
    public spec: JobSpec,
    private readonly forwarders: Forwarder[],
  ) {}

  /** Whether the job cannot go on without this process. */
  get isNeeded(): boolean {
    return this.hasTerminal || this.input?.isUnderWay === true;
  }

  private get hasTerminal(): boolean {
    return this.spec.stdin?.terminal !== undefined;
  }

  /** An interactive shell ignores SIGTERM, and would otherwise keep its resources for the whole grace. */
  hangUp(): void {
    this.remote?.signal("SIGHUP");
  }

  async watch(berth: Berth, id: number, printer: OutputPrinter): Promise<JobEnd> {
    for (const forwarder of this.forwarders) {
      forwarder.serve(berth, id);
      inform(`${forwarder.address} -> port ${forwarder.mapping.remote} of job ${id}`);
    }
    this.unreadableInput?.started.then(() => berth.cancel(id)).catch(exitWithError);
    const onJob = (job: JobView): void => {
      this.running = job.counts.running > job.uploading;
      if (this.running && this.spec.stdin) this.attaching ??= this.stayAttached(berth, id).catch(exitWithError);
    };
    const end = await watchJob(berth, id, { printer: this.hasTerminal ? undefined : printer, onJob });
    this.running = false;
    this.refuseUnreadableInput();
    if (this.hasTerminal) await this.showRest(berth, end);
    return end;
  }

  private async takeInput(): Promise<void> {
    const input = new PipedInput(standardInput(), exitWithError);
    // Two turns of the event loop show whether the pipe is closed already, without waiting for one that is idle.
    for (let turns = 0; turns < 2; turns++) await turn();
    if (input.isEmpty) return;
    if (this.spec.verify) {
      this.unreadableInput = input;
      this.refuseUnreadableInput();
    } else {
      this.input = input;
      this.spec = { ...this.spec, stdin: {} };
    }
  }

  private refuseUnreadableInput(): void {
    if (this.unreadableInput?.isUnderWay) throw new InputError(NO_INPUT_WHEN_VERIFIED);
  }

  /** Stays attached to whichever attempt runs, through broken connections too. */
  private async stayAttached(berth: Berth, id: number): Promise<void> {
    do {
      const remote = await berth.attach(id).catch((error: unknown) => {
        // `watchJob` reports an outage, or a task that has ended meanwhile.
        if (error instanceof RefusedError && !["conflict", "not_found", "unavailable"].includes(error.code))
          throw error;
      });
      if (remote && this.running) {
        this.remote = remote;
        this.session = this.input ? feed(this.input, remote, berth) : this.attachToTerminal(remote);
        await this.session;
      } else if (remote) {
        remote.close();
      }
      await sleep(ATTACH_AGAIN_MS);
    } while (this.running);
    this.attaching = undefined;
  }

  private async attachToTerminal(remote: RemoteProcess): Promise<void> {
    const { attempt } = remote.place;
    const disconnected = connectTerminal(remote);
    remote.stdout.on("data", (chunk: Buffer) => {
      this.shownBytes.set(attempt, (this.shownBytes.get(attempt) ?? 0) + chunk.length);
    });
    await disconnected;
    await remote.exited.then(
      () => this.shownBytes.set(attempt, Number.POSITIVE_INFINITY),
      (error: Error) => inform(`${error.message}; trying again, and Ctrl-C cancels the job`),
    );
  }

  /** A short program ends before anyone can attach, and then what it wrote is found with its job. */
  private async showRest(berth: Berth, { job, task }: JobEnd): Promise<void> {
    await this.session;
    const last = task?.attempts.at(-1)?.id ?? -1;
    let skipped = this.shownBytes.get(last) ?? 0;
    if (skipped === Number.POSITIVE_INFINITY) return;
    for await (const frame of berth.follow(job.id, { output: true })) {
      if (frame.type !== "output" || frame.attempt !== last || frame.stream !== "stdout") continue;
      const bytes = Buffer.from(frame.data, "base64");
      await write(process.stdout, bytes.subarray(skipped));
      skipped = Math.max(0, skipped - bytes.length);
    }
  }
}

async function feed(input: PipedInput, remote: RemoteProcess, berth: Berth): Promise<void> {
  if (!input.sendTo(remote)) {
    const { job } = remote.place;
    inform(`cancelling job ${job}: its task has started again, and its input is too long to be sent twice`);
    await berth.cancel(job);
  }
  await remote.exited.catch(() => undefined);
}

import { type ChildProcess, fork } from "node:child_process";
import type { FromLoad, Tally, ToLoad } from "./load.ts";

/** A load has its own process, so that it never delays the bystander's event loop. */
export class LoadProcess {
  tally: Tally = {};
  /** Resolves once the process has read its source files, which takes a core for a moment. */
  readonly started: Promise<void>;
  private readonly child: ChildProcess;
  private waiter: { resolve(): void; reject(error: Error): void } | undefined;

  constructor() {
    this.started = this.untilDone();
    this.started.catch(() => {});
    this.child = fork(new URL("load-main.ts", import.meta.url));
    this.child.on("message", (message: FromLoad) => {
      if (message.type === "tally") this.tally = message.tally;
      else if (message.type === "done") this.waiter?.resolve();
      else this.waiter?.reject(new Error(`the load failed: ${message.message}`));
    });
    this.child.on("exit", () => this.waiter?.reject(new Error("the load's process ended")));
  }

  perform(order: ToLoad): Promise<void> {
    this.child.send(order);
    return this.untilDone();
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }

  private untilDone(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiter = { resolve, reject };
    });
  }
}

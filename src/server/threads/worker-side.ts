import { constants, getPriority, setPriority } from "node:os";
import { parentPort } from "node:worker_threads";

/** Makes this thread serve work items. On a busy machine the event loop and the store go first. */
export function serveWorkItems<Message>(
  answer: (message: Message) => { value: unknown; transfer?: ArrayBuffer[] },
): void {
  // Only on Linux does each thread have a priority of its own.
  const { PRIORITY_BELOW_NORMAL } = constants.priority;
  if (process.platform === "linux" && getPriority() < PRIORITY_BELOW_NORMAL) setPriority(PRIORITY_BELOW_NORMAL);
  parentPort?.on("message", (message: Message) => {
    const { value, transfer } = answer(message);
    parentPort?.postMessage(value, transfer);
  });
}

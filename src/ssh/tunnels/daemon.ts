import { watch } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { createLog } from "../../platform/log.ts";
import { type TunnelRecord, TunnelRecords } from "./records.ts";
import { Tunnel, type TunnelEvents } from "./tunnel.ts";

/** Changes come in bursts, and are read together. */
const SETTLE_MS = 20;

/** Keeps up the tunnels that a directory lists, until SIGTERM or SIGINT. */
export async function runTunnelDaemon(directory: string): Promise<void> {
  const log = createLog();
  const records = new TunnelRecords(directory);
  const tunnels = new Map<string, Tunnel>();

  const create = (id: string, record: TunnelRecord): Tunnel => {
    const events: TunnelEvents = {
      answer: (question, failure) =>
        records.write(id, "answer", {
          id: question.id,
          failure: failure && { kind: failure.kind, message: failure.message },
        }),
      gone(): void {
        // Left until the next reading, it would answer that its login has ended, in a file that nobody removes.
        void tunnels.get(id)?.close();
        tunnels.delete(id);
        // A record that `berth apply` has written since is about another tunnel, which the next reading opens.
        if (isDeepStrictEqual(records.read(id, "tunnel"), record)) records.remove(id);
      },
    };
    return new Tunnel(record, events, log);
  };

  const reconcile = (): void => {
    for (const id of new Set([...tunnels.keys(), ...records.ids()])) {
      // In this order, since a question is written after the record that it is about.
      const [question, record] = [records.read(id, "question"), records.read(id, "tunnel")];
      if (!isDeepStrictEqual(record, tunnels.get(id)?.record)) {
        void tunnels.get(id)?.close();
        if (record) tunnels.set(id, create(id, record));
        else tunnels.delete(id);
      }
      if (question) tunnels.get(id)?.ask(question);
    }
  };

  const timer = setTimeout(reconcile, SETTLE_MS);
  const watcher = watch(directory, () => timer.refresh());
  await new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
  watcher.close();
  clearTimeout(timer);
  await Promise.all([...tunnels.values()].map((tunnel) => tunnel.close()));
}

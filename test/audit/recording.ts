import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { audit } from "../../src/audit/audit.ts";
import { openStore } from "../../src/store/database/open.ts";
import type { Scenario } from "../core/scenario.ts";

/** All that a scenario has committed, as one commit that a test may doctor. */
export function historyOf(c: Scenario) {
  const { tables, counters, queuesRecord: queues, events } = c as never;
  const records = Object.entries(tables).map(([name, table]) => [name, [...table.values()]]);
  const nothing = {
    removedUsers: [],
    removedSecrets: [],
    removedTemplates: [],
    jobReferences: [],
    amended: [],
    removedFleets: [],
    removedNodes: [],
    requests: [],
  };
  return structuredClone({ ...Object.fromEntries(records), ...nothing, counters, queues, events });
}

/** Puts a history in a SQLite store of its own. */
export async function stored(history) {
  const dataDir = mkdtempSync(join(tmpdir(), "berth-audit-"));
  const store = await openStore({ dataDir });
  const close = async () => {
    await store.close();
    rmSync(dataDir, { recursive: true, force: true });
  };
  onTestFinished(close);
  const identity = { incarnation: "first", joinTokenHash: "j", bridgeTokenHash: "b", certificate: "", privateKey: "" };
  await store.create(identity, history.users[0]);
  const { epoch } = await store.acquire({ id: "test", url: "http://127.0.0.1" }, 60_000);
  await store.commit(epoch, history);
  return {
    close,
    audit: () => store.history(audit),
    /** Says whether there is more to prune. */
    prune: async (historyBeforeMs) => (await store.prune(epoch, { historyBeforeMs, requestsBeforeMs: 0 })).more,
  };
}

/** Quicker than a store, and takes histories that a store would not. */
export function auditInMemory({ counters, events, attempts, jobs }) {
  const ended = attempts.filter(({ endedSeq }) => endedSeq !== null);
  const entries = [
    ...events.map((event) => ({ kind: "event", seq: event.seq, event })),
    ...attempts.map((attempt) => ({ kind: "placed", seq: attempt.placedSeq, attempt })),
    ...ended.map((attempt) => ({ kind: "ended", seq: attempt.endedSeq, attempt })),
  ];
  return audit({
    prunedTo: null,
    counters,
    async *entries() {
      for (const entry of entries.sort((a, b) => a.seq - b.seq)) yield [entry];
    },
    jobs: async (ids) => jobs.filter(({ id }) => ids.includes(id)),
    liveJobIds: async () => jobs.filter(({ endedAtMs }) => endedAtMs === null).map(({ id }) => id),
  });
}

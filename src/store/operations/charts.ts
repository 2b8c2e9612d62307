import type { JobId } from "../../model/base/ids.ts";
import { GPUS, MEMORY, MILLI_CPUS } from "../../model/base/resources.ts";
import { PAGE_STATES, type PageState, TASKS_PER_PAGE } from "../../model/base/task-pages.ts";
import * as statements from "../sql/charts.ts";
import type { Reader, ReadPool } from "../sql/driver.ts";
import { fromStored } from "../sql/text.ts";
import type { Charts, UsageSpan } from "../store.ts";
import { inReadTransaction, readRecords } from "./reading.ts";
import { codesByPage } from "./tasks.ts";

/** No statement covers more of the history than this, so that other reads get their turn. */
const SEQS_PER_READ = 50_000;

const readUsageSpans =
  (reader: Reader): Charts["usageSpans"] =>
  async ({ afterSeq, throughSeq, sinceMs, stepMs }) => {
    const usageSpans: UsageSpan[] = [];
    // Attempts end in order of time, so the walk back stops at the first that is too old.
    for (let upToSeq = throughSeq; upToSeq > afterSeq; ) {
      const [[seq = 0, endedMs = 0] = []] = (await reader.query(statements.lastEnding(upToSeq))) as number[][];
      if (seq <= afterSeq || endedMs < sinceMs) break;
      upToSeq = Math.max(afterSeq, seq - SEQS_PER_READ);
      for (const row of await reader.query(statements.usageSpans(upToSeq, seq, stepMs))) {
        const [firstStep = 0, lastStep = 0, ...sums] = row as number[];
        for (const resource of [MILLI_CPUS, MEMORY, GPUS]) {
          const [amount = 0, beforePlacement = 0, beforeEnd = 0] = sums.splice(0, 3);
          usageSpans.push({ firstStep, lastStep, resource, amount, beforePlacement, beforeEnd });
        }
      }
    }
    return usageSpans;
  };

const countTasks =
  (pool: ReadPool): Charts["countTasks"] =>
  (job, from, count, perCell) =>
    inReadTransaction(pool, async (view) => {
      const cells = Math.ceil(count / perCell);
      const byCode = PAGE_STATES.map(() => new Array<number>(cells).fill(0));
      const counts = Object.fromEntries(PAGE_STATES.map((state, code) => [state, byCode[code]]));
      if (job.cancelled) byCode[PAGE_STATES.indexOf("pending")] = counts.cancelled as number[];
      for await (const [page, codes] of codesByPage(view, job, Math.floor(from / TASKS_PER_PAGE))) {
        const offset = page * TASKS_PER_PAGE - from;
        if (offset >= count) break;
        for (let n = Math.max(0, -offset); n < codes.length && offset + n < count; n++) {
          const tally = byCode[codes[n] as number] as number[];
          const cell = Math.floor((offset + n) / perCell);
          tally[cell] = (tally[cell] as number) + 1;
        }
      }
      return counts as Record<PageState, number[]>;
    });

export function chartsOn(pool: ReadPool): Charts {
  return {
    endedOnNode: (node, fromMs, toMs, limit) => readRecords(pool, statements.endedOnNode(node, fromMs, toMs, limit)),
    async jobNames(ids): Promise<Map<JobId, string>> {
      const rows = await pool.query(statements.jobNames(ids));
      return new Map(rows.map(([id, name]) => [id as JobId, fromStored(name as string)]));
    },
    usageSpans: readUsageSpans(pool),
    countTasks: countTasks(pool),
  };
}

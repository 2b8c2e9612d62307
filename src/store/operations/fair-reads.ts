import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Driver, Reader, ReadPool, ReadTransaction } from "../sql/driver.ts";
import type { Row } from "../sql/sql.ts";
import type { DumpPart, Requester, Store } from "../store.ts";
import { dump } from "./dump.ts";
import { openHistory } from "./history.ts";
import { inReadTransaction } from "./reading.ts";

/** Each of these has a connection to itself. */
export const MAX_READS = { short: 6, audits: 3, dumps: 2 } as const;
const MAX_SHORT_READS_FOR_ONE = 2;

function limited(limiter: FairLimiter, reader: Reader, requester: Requester): Reader["query"] {
  return (statement) => requester.take(limiter).then((release) => reader.query(statement).finally(release));
}

/** Each statement or read transaction takes one of the limiter's slots, and the requester is paced after each answer. */
function within(limiter: FairLimiter, pool: ReadPool, requester: Requester): ReadPool {
  const paced = (query: Reader["query"]): Reader => ({
    pace: () => requester.pace(),
    async query(statement): Promise<Row[]> {
      const rows = await query(statement);
      await requester.pace();
      return rows;
    },
  });
  return {
    ...paced(limited(limiter, pool, requester)),
    async view(): Promise<ReadTransaction> {
      const release = await requester.take(limiter);
      try {
        const view = await pool.view();
        return { ...paced((statement) => view.query(statement)), close: () => view.close().finally(release) };
      } catch (error) {
        release();
        throw error;
      }
    },
  };
}

/** Shares the database's connections among those who read, so that nobody's read waits behind another's flood. */
export class FairReads {
  private readonly short = new FairLimiter({ total: MAX_READS.short, perUser: MAX_SHORT_READS_FOR_ONE });
  /** An answer takes memory while it waits for the pacer, though it has given its connection back. */
  private readonly answers = new FairLimiter({ perUser: 2 * MAX_SHORT_READS_FOR_ONE });
  private readonly audits = new FairLimiter({ total: MAX_READS.audits, perUser: 1 });
  private readonly dumps = new FairLimiter({ total: MAX_READS.dumps, perUser: 1 });

  constructor(private readonly driver: Driver) {}

  poolOf(requester: Requester): ReadPool {
    const pool = within(this.short, this.driver.userReads(requester), requester);
    return { ...pool, query: limited(this.answers, pool, requester) };
  }

  longReadsOf(requester: Requester): Pick<Store, "history" | "dump"> {
    const pool = (limiter: FairLimiter): ReadPool => within(limiter, this.driver.longReads(requester), requester);
    return {
      history: (read) => inReadTransaction(pool(this.audits), (view) => openHistory(view).then(read)),
      dump: () => dumpOf(pool(this.dumps)),
    };
  }
}

async function* dumpOf(pool: ReadPool): AsyncGenerator<DumpPart> {
  const view = await pool.view();
  try {
    yield* dump(view);
  } finally {
    await view.close();
  }
}

import { FairLimiter } from "../../platform/fairness/fair-limiter.ts";
import type { Driver, Lane, Reader, View } from "../sql/driver.ts";
import type { Row } from "../sql/sql.ts";
import type { Asker, DumpPart, Store } from "../store.ts";
import { dump } from "./dump.ts";
import { openHistory } from "./history.ts";
import { withView } from "./reading.ts";

/** Each of these has a connection to itself. */
export const MOST_READS = { short: 6, audits: 3, dumps: 2 } as const;
const MOST_SHORT_READS_FOR_ONE = 2;

/** The lane's statements and views each take one of the limiter's places, and the asker takes a turn after each answer. */
function within(limiter: FairLimiter, lane: Lane, asker: Asker): Lane {
  const inTurns = (query: Reader["query"]): Reader => ({
    turn: () => asker.turn(),
    async query(statement): Promise<Row[]> {
      const rows = await query(statement);
      await asker.turn();
      return rows;
    },
  });
  return {
    ...inTurns(async (statement) => {
      const release = await asker.take(limiter);
      return lane.query(statement).finally(release);
    }),
    async view(): Promise<View> {
      const release = await asker.take(limiter);
      try {
        const view = await lane.view();
        return { ...inTurns((statement) => view.query(statement)), close: () => view.close().finally(release) };
      } catch (error) {
        release();
        throw error;
      }
    },
  };
}

/** Shares the database's connections among those who read, so that nobody's read waits behind another's flood. */
export class SharedReads {
  private readonly short = new FairLimiter({ total: MOST_READS.short, perUser: MOST_SHORT_READS_FOR_ONE });
  /** An answer takes memory while it waits for its turn, though it has given its connection back. */
  private readonly answers = new FairLimiter({ perUser: 2 * MOST_SHORT_READS_FOR_ONE });
  private readonly audits = new FairLimiter({ total: MOST_READS.audits, perUser: 1 });
  private readonly dumps = new FairLimiter({ total: MOST_READS.dumps, perUser: 1 });

  constructor(private readonly driver: Driver) {}

  laneOf(asker: Asker): Lane {
    const lane = within(this.short, this.driver.archive(asker), asker);
    const query: Lane["query"] = async (statement) => {
      const release = await asker.take(this.answers);
      return lane.query(statement).finally(release);
    };
    return { ...lane, query };
  }

  longReadsOf(asker: Asker): Pick<Store, "history" | "dump"> {
    const lane = (limiter: FairLimiter): Lane => within(limiter, this.driver.longReads(asker), asker);
    return {
      history: (read) => withView(lane(this.audits), (view) => openHistory(view).then(read)),
      dump: () => dumpOf(lane(this.dumps)),
    };
  }
}

async function* dumpOf(lane: Lane): AsyncGenerator<DumpPart> {
  const view = await lane.view();
  try {
    yield* dump(view);
  } finally {
    await view.close();
  }
}

import type { Content } from "../../model/records/stored-state.ts";
import type { Write } from "../sql/driver.ts";
import * as pruning from "../sql/pruning.ts";
import { stageContents } from "../sql/writes.ts";
import type { ContentStage } from "../store.ts";
import type { Pruner } from "./prune.ts";

/** A content may be large, and the next commit waits for its deletion. */
const RELEASED_AT_ONCE = 100;

/**
 * Contents that are stored ahead of their job. Each stage keeps its own under a negative number in the place of a job's
 * id. Pruning lets go of those whose stage is not open in this process, so a crash leaves nothing for good.
 */
export class ContentStages {
  private readonly open = new Set<number>();
  private last = 0;

  begin(write: (writes: Write[]) => Promise<void>): ContentStage {
    const number = --this.last;
    this.open.add(number);
    return {
      add: (contents: Content[]) => write(stageContents(number, contents)),
      release: () => void this.open.delete(number),
    };
  }

  /** Says whether it left work undone. */
  async prune(db: Pruner): Promise<boolean> {
    const found = await db.query(pruning.stagedContents([...this.open], RELEASED_AT_ONCE));
    if (found.length > 0) await db.write(pruning.releaseContents(found));
    return found.length === RELEASED_AT_ONCE;
  }
}

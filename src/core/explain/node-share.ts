import { counted, listed } from "../../model/base/words.ts";
import type { Job } from "../state/live/job.ts";
import type { Finding } from "../state/live/kind.ts";

/** The tasks that have been placed, and that their nodes do not start yet. */
export function heldBackOnNodes({ attempts, record: { user } }: Job): Finding | undefined {
  const nodes = new Set<string>();
  let count = 0;
  for (const { record, node } of attempts) {
    if (record.state !== "starting" || !node.session?.heldBack?.includes(user)) continue;
    nodes.add(node.name);
    count++;
  }
  if (count === 0) return undefined;
  const share = `${user}'s other tasks hold all the open files or memory that the agent allows one user`;
  return {
    code: "node-share",
    reason: `${counted(count, "task")} cannot start on ${listed([...nodes])} yet: ${share}`,
    suggestions: ["they start as those end; an agent with a higher `ulimit -Hn` may run more at once"],
  };
}

import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { until } from "../../support/until.ts";
import type { ReleasedCluster } from "./released-cluster.ts";

const HOLD = {
  sqlite: "CREATE TRIGGER hold BEFORE DELETE ON pruned_jobs BEGIN SELECT RAISE(ABORT, 'held'); END",
  postgres: `CREATE FUNCTION berth.hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'held'; END $$;
    CREATE TRIGGER hold BEFORE DELETE ON berth.pruned_jobs FOR EACH ROW EXECUTE FUNCTION berth.hold()`,
};
const LET_GO = { sqlite: "DROP TRIGGER hold", postgres: "DROP FUNCTION berth.hold CASCADE" };

function execute(c: ReleasedCluster, statements: typeof HOLD): void {
  if (c.server.options.database) {
    c.postgres("psql", "-c", statements.postgres);
    return;
  }
  // In a process of its own, since libsql holds the file open until it is collected.
  const script = "new (require('libsql'))(process.argv[1]).exec(process.argv[2])";
  execFileSync(process.execPath, ["-e", script, join(c.server.dataDir, "berth.db"), statements.sqlite]);
}

const isGone = async (c: ReleasedCluster, id: number) =>
  !(await c.admin.jobs({ limit: 1000 })).some((job) => job.id === id);

/** The cluster's earliest history: a job and its application that are pruned, a lost node, and a job that is kept. */
export async function earlyHistory(c: ReleasedCluster): Promise<{ pruned: number; kept: number }> {
  const agent = await c.addAgent("gone");
  const pruned = await c.submit("pruned", "echo pruned", { app: "survey" });
  await until(async () => (await isGone(c, pruned)) && (await c.admin.apps({ all: true })).length === 0);

  await c.reconfigure({ keep: "365d", nodeTimeout: "5s" });
  const kept = await c.reaches("succeeded", c.submit("half-pruned", "seq 10000"));
  await agent.killNode();
  await until(async () => (await c.node("gone"))?.state === "lost");
  await c.say("backup", c.sandbox.path("early.backup"));
  return { pruned, kept };
}

/** The server must be stopped. Without its file, the join token gets an alias. */
export async function restoreEarlyHistory(c: ReleasedCluster): Promise<void> {
  const { database, blobs } = c.server.options;
  rmSync(join(c.server.dataDir, "join.token"));
  const where = ["--data-dir", c.server.dataDir, ...(database ? ["--database", database, "--blobs", blobs!] : [])];
  await c.say("restore", c.sandbox.path("early.backup"), "--force", ...where);
}

/**
 * Leaves that job as a crash between the two writes of its pruning would: a trigger refuses the second. A server
 * prunes a minute after it has started, so the cluster must be frozen within a minute of this.
 */
export async function pruneHalf(c: ReleasedCluster, job: number): Promise<void> {
  await c.reconfigure({ keep: "30d" }, () => execute(c, HOLD));
  await until(() => isGone(c, job));
  await c.reconfigure({}, () => execute(c, LET_GO));
}

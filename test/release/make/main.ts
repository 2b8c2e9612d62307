import assert from "node:assert";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { join, resolve } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { create } from "tar";
import { startPostgres } from "../../support/postgres.ts";
import { type Database, fixturePath, NODES } from "../fixture.ts";
import { freeze } from "./freeze.ts";
import { ReleasedCluster } from "./released-cluster.ts";

/** `npx tsx test/release/make/main.ts CHECKOUT` makes the fixture of the release that is built there. */

assert(process.argv[2], "name the checkout of a release, in which `npm ci` has been run");
const checkout = resolve(process.argv[2]);
const { version } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const path = (file: string) => fixturePath(version, file);

/** Jobs and journals name the temporary directory, so it must not be one of the user's own. */
process.env.TMPDIR = "/tmp";
const TRACES = [checkout, process.cwd(), process.execPath, `${homedir()}/`, `"${hostname()}"`, process.env.PATH!];

function checkForTraces(file: string): void {
  const content = gunzipSync(readFileSync(path(file)));
  for (const trace of TRACES) assert(!content.includes(trace), `${file} holds ${trace}`);
}

/** A dump of a table with no rows ends at once. */
function checkEveryTableHasRows(dump: string): void {
  assert.deepEqual(dump.match(/^COPY \S+(?=.*\n\\\.$)/gm), null, "these tables have no rows");
}

async function make(database: Database, url?: string): Promise<void> {
  const c = await ReleasedCluster.of(checkout);
  const save = (file: string, content: Buffer | string): void => {
    writeFileSync(path(file), gzipSync(content, { level: 9 }));
    checkForTraces(file);
  };
  const archive = (...paths: string[]): Buffer => {
    const filter = (entry: string) => !/\.(log|sock)$|^server\/(instances|server\.json)/.test(entry);
    return create(
      { cwd: c.sandbox.dir, filter, portable: true, mtime: new Date(c.inHours(0)), sync: true },
      paths,
    ).read()!;
  };
  try {
    save(`${database}.json.gz`, JSON.stringify(await freeze(c, url), null, 1));
    save(`${database}-agents.tar.gz`, archive(...Object.keys(NODES).map((name) => `nodes/${name}`)));
    save(`${database}-server.tar.gz`, archive("server", ...(url ? ["blobs"] : [])));
    if (url) {
      // Older versions of psql do not know the commands with which newer ones fence a dump.
      const dump = c.postgres("pg_dump", "--no-owner").replace(/^\\(un)?restrict .*\n/gm, "");
      checkEveryTableHasRows(dump);
      save("postgres.sql.gz", dump.replace(/^-- Dumped .*\n/gm, ""));
    } else {
      copyFileSync(c.sandbox.path("cluster.backup"), path("sqlite.backup"));
      checkForTraces("sqlite.backup");
    }
  } catch (error) {
    console.error(c.logs(8));
    throw error;
  } finally {
    await c.destroy();
  }
}

mkdirSync(path(""), { recursive: true });
await make("sqlite");
const postgres = await startPostgres();
try {
  await make("postgres", await postgres.createDatabase());
} finally {
  await postgres.stop();
}

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, test } from "vitest";
import { needs } from "../support/needs.ts";
import { needsPostgres, usePostgres } from "../support/stories.ts";
import { expectBackupToRestore, expectReadingToChangeNothing, expectToCarryOn, expectWhole } from "./checks.ts";
import { fixturePath, releases } from "./fixture.ts";
import { ThawedCluster } from "./thawed-cluster.ts";

describe.runIf(needsPostgres() && needs("psql", "apt-get install postgresql-client"))("on PostgreSQL", () => {
  const postgres = usePostgres();

  test.each(releases())("a database of %s opens whole, and its work runs to its end", async (release) => {
    const database = await postgres().createDatabase();
    const input = gunzipSync(readFileSync(fixturePath(release, "postgres.sql.gz")));
    execFileSync("psql", ["--no-psqlrc", "--set=ON_ERROR_STOP=1", database], { input });
    const c = new ThawedCluster(release, "postgres");
    c.unpack("server");
    await expectReadingToChangeNothing(c, ["--database", database], () =>
      postgres().query("SELECT * FROM berth.schema_version", database),
    );
    await c.open({ database });
    await expectWhole(c);
    await expectToCarryOn(c);
  });

  test.each(releases())("a backup of %s restores whole, and its work runs to its end", async (release) => {
    await expectBackupToRestore(new ThawedCluster(release, "sqlite"), await postgres().createDatabase());
  });
});

import { cpSync, existsSync, rmSync } from "node:fs";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { expectClearError } from "../support/stories.ts";
import { expectReadingToChangeNothing, expectToCarryOn, expectWhole } from "./checks.ts";
import { clockAt, releases, submitWithKey } from "./fixture.ts";
import { ThawedCluster } from "./thawed-cluster.ts";

describe.each(releases())("the data directories of %s", (release) => {
  test("open whole, and their work runs to its end", async () => {
    const c = new ThawedCluster(release, "sqlite");
    c.unpack("server");
    await c.open();
    await expectWhole(c);
    await expectToCarryOn(c);
  });

  test("are not migrated by a command that changes nothing", async () => {
    const c = new ThawedCluster(release, "sqlite");
    c.unpack("server");
    await expectReadingToChangeNothing(c, [], () => {
      cpSync(c.sandbox.path("server"), c.sandbox.path("copy"), { recursive: true });
      const db = new Database(c.sandbox.path("copy", "berth.db"));
      const versions = db.prepare("SELECT * FROM schema_version, pragma_user_version").all();
      db.close();
      rmSync(c.sandbox.path("copy"), { recursive: true });
      return [versions, existsSync(c.sandbox.path("server", "berth.db-last"))];
    });
  });

  test("answer a request that is repeated on the same day as they did before", async () => {
    const c = new ThawedCluster(release, "sqlite");
    c.unpack("server");
    await c.open({ env: clockAt(c.manifest.frozenAt) });
    expect(await submitWithKey(c.server.url, c.adminToken)).toBe(c.idOf("keyed"));
  });
});

test("after a rollback to 0.1.0 that left berth.db-last behind, the refusal says how to go on", async () => {
  const c = new ThawedCluster("0.1.0", "sqlite");
  c.unpack("server");
  await c.open();
  await c.server.stop();
  c.unpack("server");
  const refused = await c.sandbox.run(["server", "--data-dir", c.server.dataDir, "--listen", "127.0.0.1:0"]);
  expectClearError(refused, 1, /went back to 0\.1\.0 on purpose, nothing is wrong: delete \S+berth\.db-last/);
  rmSync(c.sandbox.path("server", "berth.db-last"));
  await c.server.start();
  await expectWhole(c);
});

import { test } from "vitest";
import { expectBackupToRestore } from "./checks.ts";
import { releases } from "./fixture.ts";
import { ThawedCluster } from "./thawed-cluster.ts";

test.each(releases())("a backup of %s restores whole, and its work runs to its end", async (release) => {
  await expectBackupToRestore(new ThawedCluster(release, "sqlite"));
});

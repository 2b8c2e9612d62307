import { describe, expect, test } from "vitest";
import { expectToCarryOn, expectWhole } from "./checks.ts";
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

  test("answer a request that is repeated on the same day as they did before", async () => {
    const c = new ThawedCluster(release, "sqlite");
    c.unpack("server");
    await c.open({ env: clockAt(c.manifest.frozenAt) });
    expect(await submitWithKey(c.server.url, c.adminToken)).toBe(c.idOf("keyed"));
  });
});

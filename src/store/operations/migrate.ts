import type { Driver, Reader } from "../sql/driver.ts";
import { MIGRATIONS } from "../sql/migrations.ts";
import * as reads from "../sql/reads.ts";
import { verbatim } from "../sql/sql.ts";
import * as writes from "../sql/writes.ts";
import { StoreError } from "../store.ts";
import { readColumn } from "./reading.ts";
import { upgradeRecordsOfVersion1 } from "./version-1.ts";

export function schemaTooNew(label: string, found: number, known: number): StoreError {
  return new StoreError(
    "unusable",
    `${label} was written by a newer Berth: its schema is version ${found}, and this one knows up to ${known}. ` +
      "Upgrade Berth to use it.",
  );
}

/** 0 for an empty database. A newer schema than `known` is refused. */
export async function readSchemaVersion(driver: Driver, reader: Reader, known = MIGRATIONS.length): Promise<number> {
  if ((await reader.query(driver.dialect.findVersionTable)).length === 0) return 0;
  const [version = 0] = await readColumn<number>(reader, reads.SCHEMA_VERSION);
  if (version > known) throw schemaTooNew(driver.label, version, known);
  return version;
}

/** Brings the schema up to date in one transaction. Of servers that start together, the first does it. */
export async function migrate(driver: Driver, migrations = MIGRATIONS): Promise<void> {
  const { dialect } = driver;
  const readVersion = (reader: Reader): Promise<number> => readSchemaVersion(driver, reader, migrations.length);
  if ((await readVersion(driver.leaderReads)) === migrations.length) return;
  await driver.administer(async (transaction) => {
    const version = await readVersion(transaction);
    if (version === 0) await transaction.run([...dialect.prelude, ...writes.createVersionTable()]);
    // An older server that still leads would go on writing records of its own version.
    else if (version < migrations.length) await transaction.run([writes.endEpoch()]);
    for (const migration of migrations.slice(version)) await transaction.run(migration(dialect.types).map(verbatim));
    if (version === 1) await upgradeRecordsOfVersion1(transaction);
    await transaction.run([writes.setSchemaVersion(migrations.length)]);
  });
}

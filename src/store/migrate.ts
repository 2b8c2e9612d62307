import type { Driver, Reader } from "./driver.ts";
import { readColumn } from "./reading.ts";
import { MIGRATIONS } from "./sql/migrations.ts";
import * as reads from "./sql/reads.ts";
import { verbatim } from "./sql/sql.ts";
import * as writes from "./sql/writes.ts";
import { StoreError } from "./store.ts";

export function schemaTooNew(label: string, found: number, known: number): StoreError {
  return new StoreError(
    "unusable",
    `${label} was written by a newer Berth: its schema is version ${found}, and this one knows up to ${known}. ` +
      "Upgrade Berth to use it.",
  );
}

/** Brings the schema up to date in one transaction. Of servers that start together, the first does it. */
export async function migrate(driver: Driver, migrations = MIGRATIONS): Promise<void> {
  const { dialect, label } = driver;
  const readVersion = async (reader: Reader): Promise<number> => {
    if ((await reader.query(dialect.findVersionTable)).length === 0) return 0;
    const [version = 0] = await readColumn<number>(reader, reads.schemaVersion());
    if (version > migrations.length) throw schemaTooNew(label, version, migrations.length);
    return version;
  };
  if ((await readVersion(driver.ledger)) === migrations.length) return;
  await driver.administer(async (transaction) => {
    const version = await readVersion(transaction);
    if (version === 0) await transaction.run([...dialect.prelude, ...writes.createVersionTable()]);
    for (const migration of migrations.slice(version)) await transaction.run(migration(dialect.types).map(verbatim));
    await transaction.run([writes.setSchemaVersion(migrations.length)]);
  });
}

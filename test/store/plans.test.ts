import Database from "libsql";
import { expect, test } from "vitest";
import { partOf } from "../../src/store/sql/listings.ts";
import { MIGRATIONS } from "../../src/store/sql/migrations.ts";
import { jobListing } from "../../src/store/sql/reads.ts";
import { render } from "../../src/store/sql/sql.ts";

test.each([
  [{ user: "ann" }, "jobs_live_by_user jobs_ended_by_user"],
  [{ user: "ann", before: 9 }, "jobs_live_by_user jobs_ended_by_user"],
  [{ user: "ann", live: true }, "jobs_live_by_user"],
  [{ user: "ann", name: "train", live: true }, "jobs_by_name"],
  [{ user: "ann", schedule: 1 }, "jobs_by_schedule"],
  [{ live: true }, "jobs_live"],
])("a list of the jobs %j does not go through other users' jobs, or through history", (filter, index) => {
  const db = new Database(":memory:");
  for (const statement of MIGRATIONS.flatMap((migration) => migration({ integer: "INTEGER", text: "TEXT" })))
    if (/^(CREATE|DROP|ALTER)/.test(statement)) db.exec(statement);
  const query = render(partOf(jobListing(filter), undefined, 10, 1000), (value) =>
    typeof value === "number" ? `${value}` : `'${value}'`,
  );
  const steps = db.prepare(`EXPLAIN QUERY PLAN ${query}`).all();
  expect(steps.flatMap(({ detail }) => /INDEX (\w+)/.exec(detail)?.[1] ?? []).join(" ")).toBe(index);
  expect(steps.filter(({ detail }) => detail === "SCAN jobs")).toEqual([]);
});

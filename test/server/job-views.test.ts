import { expect, test } from "vitest";
import { jobViews } from "../../src/server/views/jobs.ts";
import { job } from "../store/records.ts";

test("the parts of a list share their questions to the core, and each job gets its own reason", async () => {
  const ids = Array.from({ length: 10 }, (_, at) => at + 1);
  const asked = [];
  const why = (jobs) => {
    asked.push(jobs);
    return jobs.map((id) => ({ job: id, code: "resources", reason: `reason ${id}` }));
  };
  async function* parts() {
    for (const id of ids) yield [job(id)];
  }
  const listed = [];
  for await (const views of jobViews({ read: async (query) => query({ why }) }, parts())) listed.push(...views);
  expect(listed.map(({ reason }) => reason)).toEqual(ids.map((id) => `reason ${id}`));
  expect(asked).toEqual([ids.slice(0, 8), [9, 10]]);
});

import { expect, test } from "vitest";
import { jobView } from "../../src/model/wire/record-views.ts";
import { scenario } from "./scenario.ts";
import { run, story } from "./workflow-story.ts";

const SERVICE = { port: "auto", replicas: { min: 1, max: 1 } };

/** Each makes a job of the user `a` wait for a cause that has the word "hush" in it. */
const CAUSES = {
  "a mutex"(c) {
    const locked = run("true", { mutexes: ["hush"] });
    story(locked, {}, {}, { c });
    return story(locked, {}, {}, { c }).id;
  },
  "a replica that cannot start"(c) {
    const job = c.submit("a", { name: "web", service: SERVICE });
    c.exit(job, 127, "unstartable", { message: "/hush was not found" });
    return job;
  },
  "an upload that fails"(c) {
    const job = c.submit("a");
    c.exitWithFile(job).upload(job, "uploading", { cause: "/hush cannot be read" });
    return job;
  },
  "a schedule's condition"(c) {
    const job = c.submit("a", { name: "s", schedule: { cron: ["* * * * *"], when: "{{= int('hush') > 0 }}" } });
    c.wait("1m");
    return job;
  },
  "a schedule's missing secret"(c) {
    c.user("a").do("a", { type: "setSecret", name: "hush", sealed: "sealed" });
    const secretEnv = { KEY: [{ secret: "hush" }] };
    const job = c.submit("a", { name: "s", secretEnv, schedule: { cron: ["* * * * *"] } });
    c.do("a", { type: "removeSecret", name: "hush" });
    c.wait("1m");
    return job;
  },
};

test.each(Object.entries(CAUSES))("only the owner and administrators read the text of %s", (_, cause) => {
  const c = scenario().join("n1", { cpus: 8 }).user("b");
  const job = cause(c);
  c.restart();
  for (const insider of ["a", "admin"]) expect(JSON.stringify(c.why(job, insider))).toContain("hush");
  expect(c.why(job, "b").code).toBe(c.why(job, "a").code);
  const events = c.events.filter((event) => event.job === job);
  expect(JSON.stringify([c.why(job, "b"), jobView(c.job(job)), events])).not.toContain("hush");
});

test("a schedule's error is forgotten at its next occurrence", () => {
  const c = scenario().join("n1");
  const job = CAUSES["a schedule's missing secret"](c);
  c.do("a", { type: "setSecret", name: "hush", sealed: "sealed" });
  expect(c.wait("1m").job(job).schedule).toMatchObject({ runs: 1, lastSkipped: null });
  expect(JSON.stringify(c.job(job).schedule)).not.toContain("you have no secret");
});

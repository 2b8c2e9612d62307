import { expect } from "vitest";
import { readDocuments } from "../../src/formats/read.ts";
import type { TestCluster } from "../support/cluster.ts";
import { expectIdle, outcome, story, submit } from "../support/stories.ts";
import { until } from "../support/until.ts";

/** YUNIKORN-3218 as it happened: an Argo workflow whose steps share an id, with a pause about as long as the linger. */
const LINGER_MS = 2000;
const OFFSETS_MS = [-1999, -500, -100, -30, -10, -3, -1, 0, 1, 3, 10, 100, 500];

const workflow = (pauseMs: number) => `
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: sweep-
spec:
  entrypoint: sweep
  templates:
    - name: sweep
      steps:
        - [{ name: before, template: work }]
        - [{ name: gap, template: gap }]
        - [{ name: after, template: work }]
    - name: gap
      suspend: { duration: ${pauseMs}ms }
    - name: work
      schedulerName: yunikorn
      metadata:
        labels: { queue: root.default, applicationId: "{{workflow.name}}" }
      container: { image: busybox, command: ["true"] }
`;

async function generationAfter(c: TestCluster, pauseMs: number): Promise<number | null> {
  const context = { fileName: "sweep.yaml", env: {}, nowMs: Date.now(), timeZone: "UTC", noContainers: true };
  const [document] = readDocuments(Buffer.from(workflow(pauseMs)), context).documents;
  if (document?.type !== "workflow") throw new Error("the file is no workflow");
  const id = await submit(c.admin, document.spec);
  expect(await outcome(c.admin, id)).toBe("succeeded");

  const [after, before, ...others] = await c.admin.jobs({ parent: id });
  expect(others).toEqual([]);
  expect(before).toMatchObject({ app: `sweep-${id}`, appGeneration: 1 });
  const inTime = Date.parse(after!.submittedAt) < Date.parse(before!.endedAt!) + LINGER_MS;
  expect(after).toMatchObject({ app: `sweep-${id}`, appGeneration: inTime ? 1 : 2, state: "succeeded" });
  return after!.appGeneration;
}

story(
  "incident 2: a workflow that pauses across its application's completion always goes on",
  { appLinger: `${LINGER_MS}ms`, agents: { n1: { cpus: OFFSETS_MS.length } } },
  async (c) => {
    const generations = await Promise.all(OFFSETS_MS.map((offsetMs) => generationAfter(c, LINGER_MS + offsetMs)));

    expect(new Set(generations)).toEqual(new Set([1, 2]));
    await until(async () => (await c.admin.apps()).length === 0, { what: "every application to complete" });
    await expectIdle(c);
  },
);

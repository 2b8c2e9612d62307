import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The files that take a minute or more. */
const LONG = [
  "sim/simulator",
  "e2e/servers",
  "e2e/crashes",
  "incidents/4-pod-churn",
  "fleets/ssh/hosts",
  "kube/kubernetes",
  "web/page",
  "store/contract",
];

const isLong = ({ moduleId }: TestSpecification): boolean => LONG.some((name) => moduleId.endsWith(`/${name}.test.ts`));

/** A fresh clone has no timings to order by, and a long file that begins last leaves the other workers idle. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}

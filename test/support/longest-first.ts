import { BaseSequencer, type TestSpecification } from "vitest/node";

/** The longest files of each tier. */
const LONG = [
  "cli/local",
  "sim/simulator",
  "e2e/gangs",
  "sim/campaign.system",
  "results/uploads.system",
  "results/output.system",
  "server/replies.system",
  "server/backups.system",
  "agent/shares.system",
  "agent/podman-files.system",
  "e2e/servers.system",
  "e2e/crashes.system",
  "incidents/4-pod-churn.system",
  "fleets/ssh/hosts.system",
  "kube/kubernetes.system",
  "web/page.system",
  "store/contract.system",
];

const isLong = ({ moduleId }: TestSpecification): boolean => LONG.some((name) => moduleId.endsWith(`/${name}.test.ts`));

/** A fresh clone has no timings to order by, and a long file that begins last leaves the other workers idle. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}

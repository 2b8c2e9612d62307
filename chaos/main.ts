import { randomInt } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { integer } from "../src/cli/input/flags.ts";
import { problemsIn } from "./checks.ts";
import { type ChaosOutcome, runChaos } from "./run.ts";
import { Testbed } from "./testbed.ts";

const MOST_SHOWN = 50;

function summarise({ faults, promised, jobs, runs, audit }: ChaosOutcome): void {
  const attempts = jobs.flatMap(({ tasks }) => tasks.flatMap((task) => task.attempts));
  const inState = (state: string): number => attempts.filter((attempt) => attempt.state === state).length;
  console.log();
  for (const [name, count] of faults) console.log(`${String(count).padStart(6)} × ${name}`);
  console.log(`\n${promised.jobs.length} jobs and ${promised.windows.length} reservations were acknowledged.`);
  console.log(`${attempts.length} attempts were placed: ${inState("lost")} lost, ${inState("preempted")} preempted.`);
  console.log(`Tasks recorded ${runs.length} starts, and the audit read ${audit.checked.events} events.`);
}

function saveEvidence({ cluster }: Testbed, outcome: ChaosOutcome | undefined): string {
  const directory = mkdtempSync(join(tmpdir(), "berth-chaos-"));
  for (const daemon of [...cluster.servers, ...cluster.agents]) {
    writeFileSync(join(directory, `${daemon.name}.log`), daemon.log());
  }
  writeFileSync(join(directory, "observations.json"), JSON.stringify(outcome ?? { runs: cluster.evidence.runs() }));
  return directory;
}

const { minutes, seed } = new Command("npm run chaos --")
  .description(
    "Run three servers, PostgreSQL and four agents under load and faults, then check that no work was lost or doubled",
  )
  .option("--minutes <n>", "how long to inject faults; each is injected at least once", integer(0), 10)
  .option("--seed <n>", "fixes the order of the faults and the work, but not their timing", integer(0), randomInt(1e6))
  .parse()
  .opts<{ minutes: number; seed: number }>();

const testbed = new Testbed();
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => void testbed.cluster.destroy().finally(() => process.exit(130)));
}
console.log(`Seed ${seed}, ${minutes} min.`);
let outcome: ChaosOutcome | undefined;
let problems: string[];
try {
  outcome = await runChaos(testbed, { durationMs: minutes * 60_000, seed, log: console.log });
  summarise(outcome);
  problems = problemsIn(outcome);
} catch (error) {
  problems = [error instanceof Error ? error.message : String(error)];
}
for (const problem of problems.slice(0, MOST_SHOWN)) console.error(`FAILED: ${problem}`);
if (problems.length === 0) console.log("Nothing was lost, doubled or overbooked.");
else console.error(`The logs and records of seed ${seed} are in ${saveEvidence(testbed, outcome)}`);
await testbed.cluster.destroy();
// After a failure some clients are still waiting for their jobs.
process.exit(problems.length === 0 ? 0 : 1);

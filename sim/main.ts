import { Command, InvalidArgumentError, Option } from "commander";
import { describeFailure, runCampaign } from "./campaign.ts";
import { SCENARIO_NAMES, type ScenarioName } from "./scenarios/all.ts";
import { DEFAULT_LENGTH, Simulator } from "./simulator.ts";

const DEFAULT_SEEDS = 200;
const PROGRESS_EVERY = 1000;

interface Options {
  seed?: number;
  trace?: boolean;
  seeds?: number;
  minutes?: number;
  scenario?: ScenarioName;
  inputs: number;
  from: number;
  workers: number;
  failures: number;
}

function whole(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 999999999.");
  return Number(text);
}

async function oneSeed(simulator: Simulator, seed: number, traced: boolean): Promise<boolean> {
  const { failure, trace, inputs, simulatedMs } = await simulator.seed(seed, true);
  if (traced) console.log(trace?.lines.join("\n"));
  if (failure) console.log(describeFailure(`seed ${seed}`, failure));
  else
    console.log(
      `seed ${seed} is clean: ${inputs} inputs in ${simulatedMs / 1000} simulated seconds; history ${trace?.digest}`,
    );
  return !failure;
}

async function oneScenario(simulator: Simulator, name: ScenarioName): Promise<boolean> {
  const failure = await simulator.scenario(name);
  console.log(failure ? describeFailure(name, failure) : `${name} is clean`);
  return !failure;
}

async function campaign(simulator: Simulator, { from, workers, failures, ...options }: Options): Promise<boolean> {
  const { minutes = Number.POSITIVE_INFINITY, seeds = options.minutes ? Number.POSITIVE_INFINITY : DEFAULT_SEEDS } =
    options;
  const beganMs = performance.now();
  const result = await runCampaign(
    simulator,
    { from, seeds, minutes, workers, mostFailures: failures },
    ({ seed, failure }) => {
      if (failure)
        console.log(
          `${describeFailure(`seed ${seed}`, failure)}\nSee all of it: npm run sim -- --seed ${seed} --inputs ${options.inputs} --trace\n`,
        );
      if (seed % PROGRESS_EVERY === 0) console.error(`at seed ${seed}`);
    },
  );
  const seconds = (performance.now() - beganMs) / 1000;
  console.log("   Seeds  Situation");
  for (const [situation, count] of result.reached) {
    const otherwise = result.neverReached.includes(situation) ? "NEVER" : "scenario";
    console.log(`${`${count || otherwise}`.padStart(8)}  ${situation}`);
  }
  console.log(
    `\n${result.seeds} seeds from ${from} in ${seconds.toFixed(1)} s: ${(result.simulatedMs / 3_600_000).toFixed(1)} simulated hours, ` +
      `with ${result.medianInputs} inputs and ${result.medianHeartbeats} heartbeats at the median.\n` +
      `Failed seeds: ${result.failed.length}. Situations never reached: ${result.neverReached.length}.`,
  );
  return result.failed.length + result.neverReached.length === 0;
}

const options = new Command("npm run sim --")
  .description(`Run Berth under simulated faults. With no options: ${DEFAULT_SEEDS} seeds.`)
  .addOption(new Option("--seed <n>", "run this one seed").argParser(whole).conflicts(["seeds", "minutes", "scenario"]))
  .option("--trace", "with --seed: print all that happened")
  .option("--seeds <count>", "run this many seeds", whole)
  .option("--minutes <m>", "run seeds for this long", whole)
  .option("--inputs <n>", "how many inputs a seed has before its faults stop", whole, DEFAULT_LENGTH)
  .option("--from <n>", "the first seed", whole, 1)
  .option("--workers <n>", "threads to use", whole, 1)
  .option("--failures <n>", "stop once this many seeds have failed", whole, 10)
  .addOption(
    new Option("--scenario <name>", "run a named scenario").choices(SCENARIO_NAMES).conflicts(["seeds", "minutes"]),
  )
  .parse()
  .opts<Options>();

const simulator = await Simulator.build();
simulator.length = options.inputs;
try {
  const { seed, scenario, trace = false } = options;
  const running = seed
    ? oneSeed(simulator, seed, trace)
    : scenario
      ? oneScenario(simulator, scenario)
      : campaign(simulator, options);
  process.exitCode = (await running) ? 0 : 1;
} finally {
  await simulator.close();
}

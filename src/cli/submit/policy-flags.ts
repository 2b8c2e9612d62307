import { type Command, Option } from "commander";
import {
  POLICY,
  POLICY_OPTIONS,
  type PolicyOption,
  type PolicyOptions,
  type PolicyValue,
} from "../../model/job/policy.ts";
import { parseWarning } from "../../model/job/warning.ts";
import { duration, flagValue, given, integer } from "../input/flags.ts";

type Flag<Value> = [flag: string, help: string, ...(Value extends boolean ? [] : [parse: (text: string) => Value])];

const FLAGS: { [Name in PolicyOption]: Flag<PolicyValue<Name>> } = {
  timeLimitMs: ["--time <duration>", "each task's limit, such as 90s or 1h30m", duration],
  stopGraceMs: [
    "--stop-grace <duration>",
    "the pause between SIGTERM and SIGKILL (default: the queue's, or 10s)",
    duration,
  ],
  warning: [
    "--signal <signal@lead>",
    "warn it before a limit or a preemption, such as USR1@5m",
    flagValue(parseWarning),
  ],
  requeueOnTimeout: ["--requeue-on-timeout", "start a task again whenever it reaches its limit"],
  maxParallel: ["--max-parallel <n>", "run no more than this many at once", integer(1)],
  maxFailures: ["--max-failures <n>", "start no more once this many have failed", integer(1)],
  retries: ["--retries <n>", "try a failed task again (default: 0)", integer(0, 1_000_000)],
  atMostOnce: ["--at-most-once", "fail a task whose node is lost, in place of running it again"],
  preemptible: ["--preemptible", "use idle capacity beyond your limits, and yield it to anyone"],
};

/** Adds the flags that are about many tasks together, or the others. */
export function addPolicyFlags(command: Command, forArrays: boolean): Command {
  for (const name of POLICY_OPTIONS.filter((each) => (POLICY[each].appliesTo === "array") === forArrays)) {
    const [flag, help, parse] = FLAGS[name];
    command.addOption(parse ? new Option(flag, help).argParser<unknown>(parse) : new Option(flag, help));
  }
  return command;
}

export function policyFromFlags(options: object): PolicyOptions {
  const typed = (name: PolicyOption): unknown => Reflect.get(options, new Option(FLAGS[name][0]).attributeName());
  return given(Object.fromEntries(POLICY_OPTIONS.map((name) => [name, typed(name)])));
}

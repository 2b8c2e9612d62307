import type { Berth } from "../../client/berth.ts";
import { type Grammar, type Options, splitList } from "../../formats/slurm/options.ts";
import { formatRanges } from "../../model/base/ranges.ts";
import { InputError } from "../../model/base/refusal.ts";
import { describeFailure } from "../terminal/exit.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { findOne, parseTarget } from "./jobs/ids.ts";
import { readFilters, type Selection, selectJobs, selectSlurmJobs } from "./jobs/select.ts";
import { parseSignal, type Recipients, sendSignal } from "./jobs/signals.ts";
import { LIVE_STATES, parseStates } from "./jobs/states.ts";

const GRAMMAR: Grammar = {
  honoured:
    "b,batch f,full me n,name= jobname= w,nodelist= p,partition= Q,quiet R,reservation= s,signal= t,state= u,user=",
  redundant: "ctld H,hurry v,verbose",
  refused: "A,account= M,clusters= i,interactive q,qos= sibling= wckey=",
};

const FILTERS = ["me", "name", "jobname", "nodelist", "partition", "reservation", "state", "user"];

/** Without a user or ids, other people's jobs are left alone unless an administrator asks. */
async function readSelection(berth: Berth, options: Options, hasIds: boolean): Promise<Selection> {
  const isMine = options.has("me") || !(hasIds || options.has("user") || (await berth.me()).admin);
  const name = options.text("name") ?? options.text("jobname");
  return {
    ...(await readFilters(berth, options, isMine)),
    names: name === undefined ? undefined : [name],
    states: parseStates(options.list("state") ?? LIVE_STATES),
  };
}

async function cancel(berth: Berth, selection: Selection, picksTasks: boolean): Promise<void> {
  if (picksTasks) {
    for (const { job, indices } of await selectSlurmJobs(berth, selection)) {
      await berth.cancel(job.id, { tasks: indices?.replace(/^\[|(%\d+)?\]$/g, "") });
    }
  } else {
    for (const { job, tasks } of await selectJobs(berth, selection)) {
      await berth.cancel(job.id, { tasks: tasks && formatRanges(tasks) });
    }
  }
}

async function signalAll(berth: Berth, selection: Selection, signal: NodeJS.Signals, to: Recipients): Promise<void> {
  const running = (await selectSlurmJobs(berth, selection)).filter(({ state }) => state === "RUNNING");
  if (running.length === 0 && selection.targets) throw new InputError("nothing of it is running");
  for (const slurmJob of running) await sendSignal(berth, slurmJob, signal, to);
}

async function run(invocation: Invocation): Promise<number> {
  const { options, operands } = invocation.parse(GRAMMAR);
  const ids = operands.flatMap(splitList);
  const targets = ids.map(parseTarget);
  if (ids.length === 0 && !options.latest(...FILTERS)) throw new InputError("No job identification provided");
  const signal = options.read("signal", parseSignal) ?? "SIGKILL";
  const berth = await invocation.berth();
  const selection = await readSelection(berth, options, ids.length > 0);
  const act = (chosen: Selection): Promise<void> =>
    signal === "SIGKILL"
      ? cancel(berth, chosen, options.has("state") || options.has("nodelist"))
      : signalAll(berth, chosen, signal, (options.latest("batch", "full") ?? "steps") as Recipients);
  if (ids.length === 0) await act(selection);

  // If one id is wrong, the other jobs are still cancelled.
  let code = 0;
  for (const [position, id] of ids.entries()) {
    try {
      await findOne(berth, id);
      await act({ ...selection, targets: targets.slice(position, position + 1) });
    } catch (error) {
      if (!options.has("quiet")) invocation.printError(`Kill job error on job id ${id}: ${describeFailure(error)}`);
      code = 1;
    }
  }
  return code;
}

export const scancel: CommandDefinition = { grammar: GRAMMAR, operands: "[ID[_INDEX]...]", run };

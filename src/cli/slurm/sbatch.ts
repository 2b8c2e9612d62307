import { resolve } from "node:path";
import { nameAfter } from "../../formats/batch/values.ts";
import { SBATCH } from "../../formats/slurm/grammar.ts";
import { readSlurm, type Script } from "../../formats/slurm/job.ts";
import { Source } from "../../formats/syntax/source.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { InputError } from "../../model/base/refusal.ts";
import { decodeScript } from "../../text/decode.ts";
import { inputName, readInput } from "../input/files.ts";
import { note, print } from "../terminal/output.ts";
import type { CommandDefinition, Invocation } from "./invocation.ts";
import { exitCodeOf, readJob, submitJob } from "./submit.ts";

async function readScript(wrapped: string | undefined, operands: string[]): Promise<Script & { fileName: string }> {
  const [path = "-", ...rest] = operands;
  if (wrapped !== undefined) {
    if (operands.length > 0) throw new InputError("give either --wrap or a script, not both");
    // The `:` ends the directives, so that none is looked for in the command.
    return { text: `#!/bin/sh\n:\n${wrapped}\n`, name: "wrap", arguments: [], fileName: "--wrap" };
  }
  const fileName = inputName(path);
  const text = decodeScript(await readInput(path, LIMITS.specBytes), fileName);
  if (text.trim() === "") throw new InputError(`${fileName}:1: the batch script is empty`);
  const origin = path === "-" ? { name: "sbatch" } : { name: nameAfter(path), path: resolve(path) };
  return { text, ...origin, arguments: rest, fileName };
}

async function run(invocation: Invocation): Promise<number> {
  const { options: commandLine, operands } = invocation.parse(SBATCH, { interspersed: false });
  const script = await readScript(commandLine.text("wrap"), operands);
  const { spec, options, warnings } = await readJob(invocation, script.fileName, (context) => {
    const source = new Source(script.fileName);
    return { ...readSlurm(script, source, context, commandLine), warnings: source.warnings };
  });
  for (const warning of warnings) invocation.warn(warning);
  if (options.has("test-only")) {
    note("sbatch: the script and its options can be read; nothing was submitted");
    return 0;
  }
  const { id } = await submitJob(invocation, spec, "Batch job submission failed");
  if (options.has("parsable")) print(String(id));
  else if (!options.has("quiet")) print(`Submitted batch job ${id}`);
  if (!options.has("wait")) return 0;
  const berth = await invocation.berth();
  return exitCodeOf(berth, await berth.wait(id));
}

export const sbatch: CommandDefinition = { grammar: SBATCH, operands: "[SCRIPT [ARGUMENT...]]", run };

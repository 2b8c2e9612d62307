import { countIndices, IndexMap } from "../../model/base/ranges.ts";
import { forSystem } from "../../model/base/raw-text.ts";
import { counted } from "../../model/base/words.ts";
import { expandPlaceholders, placeholdersAt } from "../../model/job/placeholders.ts";
import type { JobSpec } from "../../model/job/spec.ts";
import { type Point, pointOf } from "../../model/job/sweep.ts";
import { isArray } from "../../model/submission/job-checks.ts";
import { indicesOf } from "../../model/submission/split.ts";
import { commandLine } from "../../wording/values.ts";
import { printJob } from "../check/job.ts";
import { inform, safe, toJson, write } from "../terminal/output.ts";

const CHARACTERS_PER_WRITE = 64 * 1024;

interface PlannedTask extends Point {
  index: number;
  command: string[];
}

function* tasksOf(spec: JobSpec): Generator<PlannedTask> {
  const ranges = indicesOf(spec);
  const indices = new IndexMap(ranges);
  const ranks = spec.groups?.flatMap(({ nodes, command, idle }) => new Array(nodes).fill(idle ? [] : command));
  for (let position = 0, count = countIndices(ranges); position < count; position++) {
    const [index, point] = [indices.indexAt(position), pointOf(spec, position)];
    const words: string[] = ranks?.[position % ranks.length] ?? spec.command ?? [];
    const values = placeholdersAt(point, index, position);
    yield { index, ...point, command: isArray(spec) ? words.map((word) => expandPlaceholders(word, values)) : words };
  }
}

/** What a terminal would obey or could not show is spelled out byte by byte, in the quotes that shells have for that. */
function shellWord(word: string): string {
  if (safe(word) === word) return commandLine([word]);
  const spelled = [...word].map((character) => {
    if (safe(character) === character) return character.replace(/['\\]/, "\\$&");
    return character === "\n" ? "\\n" : Buffer.from(forSystem(character)).toString("hex").replace(/../g, "\\x$&");
  });
  return `$'${spelled.join("")}'`;
}

/** Prints each task's command as a shell would take it. A workflow or a service is described as `berth check` does. */
export async function dryRun(specs: JobSpec[], json: boolean | undefined): Promise<void> {
  let count = 0;
  let entries = 0;
  let text = "";
  const entry = (value: object): string => `${entries++ === 0 ? "[" : ","}\n  ${toJson(value)}`;
  for (const spec of specs) {
    if (spec.workflow || spec.service) {
      if (json) await write(process.stdout, entry({ type: spec.workflow ? "workflow" : "service", spec }));
      else printJob(spec);
      continue;
    }
    for (const task of tasksOf(spec)) {
      text += json ? entry(task) : `${task.command.map(shellWord).join(" ")}\n`;
      count++;
      if (text.length < CHARACTERS_PER_WRITE) continue;
      await write(process.stdout, text);
      text = "";
    }
    await write(process.stdout, text);
    text = "";
  }
  if (json) await write(process.stdout, entries === 0 ? "[]\n" : "\n]\n");
  inform(`${count === 0 ? "" : `${counted(count, "task")}; `}nothing was submitted`);
}

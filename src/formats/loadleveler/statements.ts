import { InputError } from "../../model/base/refusal.ts";
import { describeIgnored } from "../batch/values.ts";
import { nearest } from "../syntax/nearest.ts";
import type { Source } from "../syntax/source.ts";

const HONOURED =
  `arguments class dependency environment error executable hold initialdir input job_name job_type ll_res_id
  node node_resources node_usage output parallel_threads requirements resources restart shell startdate step_name
  task_affinity tasks_per_node total_tasks user_priority wall_clock_limit`.split(/\s+/);

const IGNORED = `account_no as_limit blocking bulkxfer checkpoint collective_groups comment core_limit cpu_limit
  cpus_per_core data_limit energy_policy_tag env_copy file_limit group image_size island_count job_cpu_limit large_page
  locks_limit mcm_affinity_options memlock_limit minimize_time_to_solution network nofile_limit notification
  notify_user nproc_limit preferences rset rss_limit smt stack_limit`.split(/\s+/);

const REFUSED =
  `bg_connection bg_connectivity bg_partition bg_requirements bg_rotate bg_shape bg_size cluster_input_file
  cluster_list cluster_output_file coschedule dstg_in_script dstg_out_script first_node_tasks host_file max_processors
  min_processors recurring restart_from_ckpt task_geometry`.split(/\s+/);

/** What belongs to one step alone. Every other setting holds for the steps after it too. */
const NOT_INHERITED = ["step_name", "dependency"];

const DIRECTIVE = /^\s*#\s*@(.*)$/;

/** The settings that are in force at one `# @ queue`. */
export class Step {
  constructor(
    readonly number: number,
    readonly line: number,
    private readonly settings: ReadonlyMap<string, { value: string; line: number }>,
    private readonly source: Source,
  ) {}

  text(keyword: string): string | undefined {
    return this.settings.get(keyword)?.value;
  }

  read<T>(keyword: string, parse: (text: string) => T): T | undefined {
    const setting = this.settings.get(keyword);
    return setting && this.withLocation(() => parse(setting.value), keyword);
  }

  /** Shows a fault at the keyword's line, or else at the step's. */
  withLocation<T>(work: () => T, keyword = "queue"): T {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof InputError) || error.message.startsWith(`${this.source.name}:`)) throw error;
      return this.source.fail(this.lineOf(keyword), `${keyword}: ${error.message}`);
    }
  }

  warn(keyword: string, message: string): void {
    this.source.warn(this.lineOf(keyword), message);
  }

  private lineOf(keyword: string): number {
    return this.settings.get(keyword)?.line ?? this.line;
  }
}

function* directivesOf(text: string): Generator<{ body: string; line: number; lastLine: number }> {
  const lines = text.split("\n");
  for (let index = 0; index < lines.length; index++) {
    const line = index + 1;
    let body = DIRECTIVE.exec(lines[index] as string)?.[1]?.trim();
    while (body?.endsWith("\\")) body = `${body.slice(0, -1)}${(lines[++index] ?? "").replace(/^\s*#/, "").trim()}`;
    if (body) yield { body, line, lastLine: index + 1 };
  }
}

/** The file as a shell may run it, which would take the lines that continue a directive for commands. */
export function runnableText(text: string): string {
  const lines = text.split("\n");
  for (const { line, lastLine } of directivesOf(text)) {
    for (let index = line; index < Math.min(lastLine, lines.length); index++) lines[index] = `#${lines[index]}`;
  }
  return lines.join("\n");
}

export function readSteps(text: string, source: Source): Step[] {
  const steps: Step[] = [];
  const settings = new Map<string, { value: string; line: number }>();
  const ignored = new Map<string, number>();
  let unqueued: number | undefined;
  for (const { body, line } of directivesOf(text)) {
    if (/^queue\s*(#.*)?$/i.test(body)) {
      steps.push(new Step(steps.length, line, new Map(settings), source));
      for (const keyword of NOT_INHERITED) settings.delete(keyword);
      unqueued = undefined;
      continue;
    }
    const [, written = "", value = ""] =
      /^([\w.]+)\s*=\s*(.*)$/.exec(body) ?? source.fail(line, "expected `# @ keyword = value` or `# @ queue`");
    const keyword = written.toLowerCase().replace(/^network\..*/, "network");
    if (REFUSED.includes(keyword)) source.fail(line, `not supported: ${keyword}`);
    if (IGNORED.includes(keyword)) ignored.set(keyword, ignored.get(keyword) ?? line);
    else if (!HONOURED.includes(keyword)) {
      const meant = nearest(keyword, [...HONOURED, ...IGNORED]);
      source.fail(line, `unknown keyword ${JSON.stringify(written)}; the nearest known one is "${meant}"`);
    }
    if (value) settings.set(keyword, { value, line });
    else settings.delete(keyword);
    unqueued ??= line;
  }
  if (steps.length === 0) source.fail(unqueued ?? 1, "no step is submitted; end its settings with `# @ queue`");
  if (unqueued) source.warn(unqueued, "from here on the directives are ignored, since no `# @ queue` follows");
  if (ignored.size > 0) source.warn(Math.min(...ignored.values()), describeIgnored(ignored.keys()));
  return steps;
}

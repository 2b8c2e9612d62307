import type { Command } from "commander";
import type { Berth } from "../../client/berth.ts";
import type { Document } from "../../formats/read.ts";
import { counted } from "../../model/base/words.ts";
import { type ClientOptions, clientCommand, connect } from "../connection/connect.ts";
import { describeApplied, describeScheduled } from "../jobs/outcome.ts";
import { inFleets, jobOf, readDocumentFile } from "../submit/documents.ts";
import { draftOf, withUploadFlags } from "../submit/local-files.ts";
import { addFileJobOptions, type FileJobOptions } from "../submit/options.ts";
import { specWarnings, submitSpec } from "../submit/specs.ts";
import { EXIT } from "../terminal/exit.ts";
import { print, report, safe, toJson, warn } from "../terminal/output.ts";
import { applyFleet } from "./fleets.ts";
import { describeReservation } from "./reservations.ts";

type FileOptions = ClientOptions & FileJobOptions & { file: string; takeOver?: boolean };

export function register(program: Command): void {
  const applying = clientCommand(program, "apply", "create or update what a file describes, and submit its jobs");
  const checking = program
    .command("check")
    .description("say what a file means, without a cluster")
    .option("--json", "print the result as JSON");
  for (const command of [applying.action(apply), checking.action(check)])
    addFileJobOptions(command.requiredOption("-f, --file <file>", "- is standard input"));
  applying.option("--take-over", "take an SSH fleet's hosts from any other cluster, whose tasks there are killed");
}

async function load(options: FileOptions, checkOnly = false): Promise<{ documents: Document[]; warnings: string[] }> {
  const { documents, warnings } = await readDocumentFile(options.file, { ...options, checkOnly });
  for (const spec of documents.flatMap((document) => jobOf(document) ?? [])) {
    Object.assign(spec, inFleets(spec, options));
    warnings.push(...specWarnings(spec));
  }
  for (const warning of warnings) warn(warning);
  return { documents, warnings };
}

async function check(options: FileOptions): Promise<void> {
  const file = await load(options, true);
  await report(options, file, async () => {
    const { printDocument } = await import("../check/document.ts");
    for (const [position, document] of file.documents.entries()) {
      if (position > 0) print("");
      await printDocument(document);
    }
  });
}

/** The whole file is read first. Its documents then go in order, and a refusal stops at that one. */
async function apply(options: FileOptions): Promise<void> {
  const { documents } = await load(options);
  await (await import("../fleets/local-cluster.ts")).requireClusterForFleets(documents, options);
  const berth = await connect(options, { start: true });
  const results: object[] = [];
  // If the reader leaves before the last document is applied, that must not pass for success.
  process.exitCode = EXIT.closedPipe;
  try {
    for (const document of documents) {
      const [result, sentence] = await applyDocument(berth, options, document);
      results.push({ type: document.type, ...result });
      if (!options.json) print(safe(sentence));
    }
    if (process.exitCode === EXIT.closedPipe) process.exitCode = 0;
  } finally {
    if (options.json && results.length > 0) print(toJson(results, 2));
  }
}

async function applyDocument(
  berth: Berth,
  options: FileOptions,
  document: Document,
): Promise<[result: object, sentence: string]> {
  if (document.type === "template") {
    const { name, text, clusterScope: shared } = document;
    await berth.setTemplate(name, text, { shared });
    return [{ name, shared }, `template ${name} is stored for ${shared ? "everyone" : "you"}`];
  }
  if (document.type === "fleet") return applyFleet(berth, options, document);
  if (document.type === "queues") {
    const { queues } = await berth.applyQueues(document.config);
    const draining = queues.filter((queue) => queue.state === "draining").map((queue) => queue.name);
    const applied = `applied ${counted(queues.length - draining.length, "queue")}`;
    return [{ queues }, draining.length > 0 ? `${applied}; removed and draining: ${draining.join(", ")}` : applied];
  }
  if (document.type === "reservation") {
    const reservation = await berth.applyReservation(document.spec);
    return [reservation, describeReservation(reservation)];
  }
  const draft = await withUploadFlags(draftOf(document.spec, document, options.file), options);
  const job = await submitSpec(berth, draft);
  if (job.schedule) return [job, describeScheduled(job, job.schedule)];
  return [job, job.service ? describeApplied(job, job.service) : String(job.id)];
}

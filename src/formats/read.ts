import { LIMITS } from "../model/base/limits.ts";
import { formatSize } from "../model/base/quantities.ts";
import type { ElasticSpec } from "../model/fleet/spec.ts";
import type { SshFleet } from "../model/fleet/ssh-hosts.ts";
import type { Batch } from "../model/job/batch-spec.ts";
import type { JobSpec } from "../model/job/spec.ts";
import type { QueuesConfig } from "../model/queue/spec.ts";
import type { ReservationSpec } from "../model/reservation/spec.ts";
import { decodeScript, decodeText, decodeVerbatim } from "../text/decode.ts";
import { ARGO_KINDS, readArgo, type TemplateDocument } from "./argo/document.ts";
import { type Library, libraryOf } from "./argo/linker.ts";
import { absolutePath, nameAfter } from "./batch/values.ts";
import { readFleet } from "./fleet/fleet.ts";
import { readLoadLeveler } from "./loadleveler/job.ts";
import { readQueues } from "./queues/config.ts";
import { CONFIG_MAP_KEY, readConfigMapData, readYunikorn } from "./queues/yunikorn.ts";
import { readReservation } from "./reservation.ts";
import { readService } from "./service/service.ts";
import { readSlurm } from "./slurm/job.ts";
import type { ReadContext } from "./syntax/context.ts";
import { Field } from "./syntax/field.ts";
import { editsApart, nearest } from "./syntax/nearest.ts";
import { Source } from "./syntax/source.ts";
import { parseTrees } from "./syntax/tree.ts";
import { type LocalFile, readLocalFiles } from "./task/files.ts";
import { readTask } from "./task/task.ts";
import { readWorkflow } from "./workflow/workflow.ts";

export type Document =
  | { type: "task" | "service" | "workflow"; spec: JobSpec; localFiles?: LocalFile[] }
  | TemplateDocument
  | { type: "fleet"; name: string; fleet: SshFleet | ElasticSpec }
  | { type: "queues"; config: QueuesConfig }
  | { type: "reservation"; spec: ReservationSpec };

const TYPES = ["task", "service", "workflow", "fleet", "queues", "reservation"];
const UNSUPPORTED_TYPES = ["dev-environment", "volume", "gateway"];
const SUPPORTED = `Berth reads the types ${TYPES.join(", ")}, Argo's workflows, and YuniKorn's ${CONFIG_MAP_KEY}`;

function readTyped(whole: Field, typeField: Field, context: ReadContext): Document {
  const type = typeField.text().trim().toLowerCase();
  if (type === "task" || type === "service") {
    const spec = (type === "task" ? readTask : readService)(whole, context);
    return { type, spec, localFiles: readLocalFiles(whole, context) };
  }
  if (type === "workflow") return { type, ...readWorkflow(whole, context) };
  if (type === "fleet") return { type, ...readFleet(whole, context) };
  if (type === "reservation") return { type, spec: readReservation(whole, context) };
  if (type === "queues") return { type, config: whole.child("partitions") ? readYunikorn(whole) : readQueues(whole) };
  if (UNSUPPORTED_TYPES.includes(type)) return typeField.fail(`not supported: ${type}; ${SUPPORTED}`);
  return typeField.fail(`unknown type ${JSON.stringify(type)}; the nearest known one is "${nearest(type, TYPES)}"`);
}

function readDocument(whole: Field, text: string, library: Library, context: ReadContext): Document {
  if (whole.kind !== "map") whole.fail(`expected fields such as "type: task"; ${SUPPORTED}`);
  const kind = whole.child("kind");
  if (kind && ARGO_KINDS.includes(kind.text())) return readArgo(whole, text, library, context);
  if (kind && (whole.child("apiVersion") || whole.child("data"))) {
    if (kind.text() !== "ConfigMap") kind.fail(`not supported: ${kind.text()}; ${SUPPORTED}`);
    return { type: "queues", config: readConfigMapData(whole.child("data") ?? kind) };
  }
  const type = whole.given("type");
  if (type) return readTyped(whole, type, context);
  if (whole.child("partitions")) return { type: "queues", config: readYunikorn(whole) };
  if (whole.child(CONFIG_MAP_KEY)) return { type: "queues", config: readConfigMapData(whole) };
  for (const field of whole.entries()) {
    const meant = ["type", "partitions"].find((name) => field.name !== name && editsApart(field.name, name) <= 2);
    if (meant) field.unnamed().fail(`unknown field ${JSON.stringify(field.name)}; the nearest known one is "${meant}"`);
  }
  return whole.fail(`the field "type" is missing; ${SUPPORTED}`);
}

function replacedBy(document: Exclude<Document, { type: "queues" }>): string | undefined {
  if (document.type === "fleet") return `fleet ${document.name}`;
  if (document.type === "template") return `${document.clusterScope ? "cluster " : ""}template ${document.name}`;
  if (document.type === "reservation") return undefined;
  const { service, schedule, name } = document.spec;
  return service ? `service ${name}` : schedule && `schedule ${name}`;
}

/** What to say if a file has this document's like twice, where applying the second would undo the first. */
function clashOf(document: Document): string | undefined {
  if (document.type === "queues") return "these queues would replace the earlier ones; put all in one document";
  const replaced = replacedBy(document);
  return replaced && `this would replace the earlier ${replaced}; give each a name of its own`;
}

const LOADLEVELER = /^[ \t]*#[ \t]*@[ \t]*(queue\b|(job_name|job_type|wall_clock_limit|output)[ \t]*=)/im;

/** Whose directives a file has, if it is a batch script. */
function batchSystemOf(text: string): Batch["system"] | undefined {
  // YAML may hold a script, directives and all.
  if (!text.startsWith("#!") && /^ *"?(type|kind)"? *:/m.test(text)) return undefined;
  if (/^#SBATCH/m.test(text)) return "slurm";
  if (LOADLEVELER.test(text)) return "loadleveler";
  return /^[ \t]+#SBATCH/m.test(text) ? "slurm" : undefined;
}

function readBatchScript(system: Batch["system"], text: string, source: Source, context: ReadContext): JobSpec {
  if (context.image) source.fail(1, "a batch script runs on the node itself, not in an image");
  if (system === "loadleveler") return readLoadLeveler(text, source, context);
  const path = context.submitter && absolutePath(context.fileName, context);
  return readSlurm({ text, name: nameAfter(context.fileName), path, arguments: [] }, source, context).spec;
}

/** To YAML a script is comments and stray text, which would make for a baffling error. */
function refuseScript(text: string, source: Source): void {
  if (/^ *"?(type|kind)"? *:/m.test(text)) return;
  const advice = "submit it as a command, after --, with its options as flags";
  if (text.startsWith("#!")) source.fail(1, `this is a script with no #SBATCH or # @ directive; ${advice}`);
}

/**
 * Reads a file's documents, telling each one's format from its content. It touches nothing. Any fault refuses the
 * whole file with an InputError; like each warning, its message starts with the file's name and a line.
 */
export function readDocuments(bytes: Uint8Array, context: ReadContext): { documents: Document[]; warnings: string[] } {
  const source = new Source(context.fileName);
  if (bytes.length > LIMITS.specBytes) {
    const advice = "give a long list of items with --each-line";
    source.fail(1, `the file is larger than the limit of ${formatSize(LIMITS.specBytes)}; ${advice}`);
  }
  const script = decodeScript(bytes, source.name);
  const system = batchSystemOf(script);
  if (system) {
    const spec = readBatchScript(system, script, source, context);
    return { documents: [{ type: spec.workflow ? "workflow" : "task", spec }], warnings: source.warnings };
  }
  const text = decodeText(bytes, source.name);
  refuseScript(text, source);
  const documents: Document[] = [];
  const taken = new Set<string>();
  const [wholes, lines] = [parseTrees(text, source).map((tree) => new Field(tree, source)), text.split("\n")];
  const library = libraryOf(wholes, context);
  for (const [position, whole] of wholes.entries()) {
    const own = lines.slice(whole.line - 1, (wholes[position + 1]?.line ?? lines.length + 1) - 1).join("\n");
    const document = readDocument(whole, own, library, context);
    const clash = clashOf(document);
    if (clash && taken.has(clash)) source.fail(whole.line, clash);
    if (clash) taken.add(clash);
    documents.push(document);
  }
  if (documents.length === 0) source.fail(1, `the file is empty; ${SUPPORTED}`);
  return { documents, warnings: source.warnings };
}

/** Whether reading it may need the stored templates. Any other file is read, or refused, without a cluster. */
export function mayUseTemplates(bytes: Uint8Array, fileName: string): boolean {
  return /templateRef/i.test(decodeVerbatim(bytes, fileName));
}

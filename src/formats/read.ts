import type { ElasticSpec } from "../model/fleet-spec.ts";
import type { JobSpec } from "../model/job-spec.ts";
import { LIMITS } from "../model/limits.ts";
import { formatSize } from "../model/quantities.ts";
import type { QueuesConfig } from "../model/queue-spec.ts";
import type { ReservationSpec } from "../model/reservation-spec.ts";
import type { SshFleet } from "../model/ssh-hosts.ts";
import type { ReadContext } from "./context.ts";
import { readFleet } from "./fleet/fleet.ts";
import { readQueues } from "./queues/config.ts";
import { CONFIG_MAP_KEY, readConfigMapData, readYunikorn } from "./queues/yunikorn.ts";
import { readReservation } from "./reservation.ts";
import { readService } from "./service/service.ts";
import { decodeExactly } from "./syntax/decode.ts";
import { Field } from "./syntax/field.ts";
import { editsApart, nearest } from "./syntax/nearest.ts";
import { Source } from "./syntax/source.ts";
import { parseTrees } from "./syntax/tree.ts";
import { readTask } from "./task/task.ts";

export type Document =
  | { type: "task"; spec: JobSpec }
  | { type: "service"; spec: JobSpec }
  | { type: "fleet"; name: string; fleet: SshFleet | ElasticSpec }
  | { type: "queues"; config: QueuesConfig }
  | { type: "reservation"; spec: ReservationSpec };

const TYPES = ["task", "service", "fleet", "queues", "reservation"];
const UNSUPPORTED_TYPES = ["workflow", "dev-environment", "volume", "gateway"];
const SUPPORTED = `Berth reads the types ${TYPES.join(", ")}, and YuniKorn's ${CONFIG_MAP_KEY}`;

function readTyped(whole: Field, typeField: Field, context: ReadContext): Document {
  const type = typeField.text().trim().toLowerCase();
  if (type === "task") return { type, spec: readTask(whole, context) };
  if (type === "service") return { type, spec: readService(whole, context) };
  if (type === "fleet") return { type, ...readFleet(whole, context) };
  if (type === "reservation") return { type, spec: readReservation(whole, context) };
  if (type === "queues") return { type, config: whole.child("partitions") ? readYunikorn(whole) : readQueues(whole) };
  if (UNSUPPORTED_TYPES.includes(type)) return typeField.fail(`not supported: ${type}; ${SUPPORTED}`);
  return typeField.fail(`unknown type ${JSON.stringify(type)}; the nearest known one is "${nearest(type, TYPES)}"`);
}

function readDocument(whole: Field, context: ReadContext): Document {
  if (whole.kind !== "map") whole.fail(`expected fields such as "type: task"; ${SUPPORTED}`);
  const kind = whole.child("kind");
  if (kind && (whole.child("apiVersion") || whole.child("data"))) {
    if (kind.text() !== "ConfigMap") kind.fail(`not supported: ${kind.text()}; ${SUPPORTED}`);
    return { type: "queues", config: readConfigMapData(whole.child("data") ?? kind) };
  }
  const type = whole.child("type");
  if (type && type.kind !== "empty") return readTyped(whole, type, context);
  if (whole.child("partitions")) return { type: "queues", config: readYunikorn(whole) };
  if (whole.child(CONFIG_MAP_KEY)) return { type: "queues", config: readConfigMapData(whole) };
  for (const field of whole.entries()) {
    const meant = ["type", "partitions"].find((name) => field.name !== name && editsApart(field.name, name) <= 2);
    if (meant) field.unnamed().fail(`unknown field ${JSON.stringify(field.name)}; the nearest known one is "${meant}"`);
  }
  return whole.fail(`the field "type" is missing; ${SUPPORTED}`);
}

/** What to say if a file has this document's like twice, where applying the second would undo the first. */
function clashOf(document: Document): string | undefined {
  if (document.type === "queues") return "these queues would replace the earlier ones; put all in one document";
  if (document.type !== "service" && document.type !== "fleet") return undefined;
  const name = document.type === "fleet" ? document.name : document.spec.name;
  return `this would replace the earlier ${document.type} ${name}; give each a name of its own`;
}

/** To YAML a script is comments and stray text, which would make for a baffling error. */
function refuseScript(text: string, source: Source): void {
  if (/^ *"?type"? *:/m.test(text)) return;
  const advice = "submit it as a command, after --, with its options as flags";
  if (/^#SBATCH\b/m.test(text)) source.fail(1, `not supported: Slurm scripts; ${advice}`);
  if (/^# *@ *queue\b/m.test(text)) source.fail(1, `not supported: LoadLeveler scripts; ${advice}`);
  if (text.startsWith("#!")) source.fail(1, `this is a script; ${advice}`);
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
  const text = decodeExactly(bytes, source);
  refuseScript(text, source);
  const documents: Document[] = [];
  const taken = new Set<string>();
  for (const tree of parseTrees(text, source)) {
    const document = readDocument(new Field(tree, source), context);
    const clash = clashOf(document);
    if (clash && taken.has(clash)) source.fail(tree.line, clash);
    if (clash) taken.add(clash);
    documents.push(document);
  }
  if (documents.length === 0) source.fail(1, `the file is empty; ${SUPPORTED}`);
  return { documents, warnings: source.warnings };
}

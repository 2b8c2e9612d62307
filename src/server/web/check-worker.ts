import { type Document, readDocuments } from "../../formats/read.ts";
import type { ReadContext } from "../../formats/syntax/context.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { CheckedFile, Remark } from "../../model/wire/web-api.ts";
import { serveWorkItems } from "../threads/worker-side.ts";

export interface PastedFile extends Pick<ReadContext, "nowMs" | "timeZone" | "noContainers" | "templates"> {
  text: string;
}

const FILE_NAME = "pasted";
const PLACE = new RegExp(`^${FILE_NAME}:(\\d+): `);

function remark(text: string): Remark {
  const [place = "", line] = PLACE.exec(text) ?? [];
  return { line: line === undefined ? null : Number(line), message: text.slice(place.length) };
}

function needsCommandLine(reason: string): never {
  throw new InputError(`${reason}; save the file and run berth apply -f FILE`);
}

function requestFor(document: Document): CheckedFile["requests"][number] {
  const put = (noun: string, name: string, body: unknown): CheckedFile["requests"][number] => ({
    title: `${noun} ${name}`,
    method: "PUT",
    path: `/v1/${noun}s/${encodeURIComponent(name)}`,
    body,
  });
  if (document.type === "queues") return { title: "queues", method: "PUT", path: "/v1/queues", body: document.config };
  if (document.type === "reservation") return put("reservation", document.spec.name, document.spec);
  if (document.type === "template")
    return put("template", document.name, { text: document.text, shared: document.clusterScope });
  if (document.type === "fleet") {
    if (document.fleet.kind !== "elastic") needsCommandLine("an SSH fleet is set up with your own keys");
    return put("fleet", document.name, document.fleet);
  }
  if (document.localFiles?.length) needsCommandLine("the job needs files from your machine");
  const title = [document.type, document.spec.name].filter(Boolean).join(" ");
  return { title, method: "POST", path: "/v1/jobs", body: document.spec };
}

/** The file sees no environment: the server's own is not for the people who paste. */
function checkFile({ text, ...context }: PastedFile): CheckedFile {
  try {
    const { documents, warnings } = readDocuments(Buffer.from(text), { ...context, fileName: FILE_NAME, env: {} });
    return { error: null, warnings: warnings.map(remark), requests: documents.map(requestFor) };
  } catch (error) {
    if (error instanceof InputError) return { error: remark(error.message), warnings: [], requests: [] };
    throw error;
  }
}

serveWorkItems((file: PastedFile) => ({ value: checkFile(file) }));

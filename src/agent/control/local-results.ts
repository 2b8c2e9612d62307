import { isSamePart, type Missing, type ResultPart } from "../../model/base/results.ts";
import type { ExitReport, InlineOutput } from "../../model/wire/protocol.ts";
import { pathAt } from "../ipc/file-messages.ts";
import type { InPlace, KeptOutput, LocalBlob, LocalExit } from "../ipc/messages.ts";

/** The parts of an exit that stay on the node until the server orders them. */

export interface LocalResult {
  /** In the launcher's own files. */
  copy?: LocalBlob;
  inPlace?: InPlace;
}

function own<T>(record: Record<string, T> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}

function isLong(output: KeptOutput | null): output is LocalBlob {
  return output !== null && "pieces" in output;
}

export function localResult(exit: LocalExit, { part, name = "" }: ResultPart): LocalResult {
  if (part === "file") return { copy: own(exit.packed, name), inPlace: own(exit.inPlace, name) };
  const output = part === "stdout" || part === "stderr" ? exit[part] : null;
  return isLong(output) ? { copy: output } : {};
}

/** What the server is told of an exit. */
export function reportOf(exit: LocalExit): ExitReport {
  const { packed, inPlace, directories: _directories, user: _user, stdout, stderr, missing = [], ...rest } = exit;
  const { harvest: outputs, ...report } = rest;
  const inline = (output: KeptOutput | null): InlineOutput | null => (isLong(output) ? null : output);
  const parts: ResultPart[] = [
    ...(isLong(stdout) ? [{ part: "stdout" as const }] : []),
    ...(isLong(stderr) ? [{ part: "stderr" as const }] : []),
    ...Object.keys({ ...packed, ...inPlace }).map((name) => ({ part: "file" as const, name })),
  ];
  const uploads = parts
    .filter((part) => !missing.some((each) => each.state === "left" && isSamePart(each, part)))
    .map((part): Missing => {
      const { copy, inPlace: source } = localResult(exit, part);
      return { ...part, state: "uploading", bytes: (copy ?? source)?.bytes, path: source && pathAt(source.spot) };
    });
  const all = [...missing, ...uploads];
  return {
    ...report,
    outputs,
    stdout: inline(stdout),
    stderr: inline(stderr),
    ...(all.length > 0 && { missing: all }),
  };
}

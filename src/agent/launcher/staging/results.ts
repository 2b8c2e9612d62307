import { LIMITS } from "../../../model/base/limits.ts";
import { formatSize } from "../../../model/base/quantities.ts";
import type { TaskOutputs } from "../../../model/job/file-spec.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import { asValue } from "../../ipc/file-messages.ts";
import type { ProcessEnd } from "../control/host.ts";
import type { Spool } from "../output/spool.ts";
import type { Artifacts } from "./staging.ts";

/** The script's path becomes the command's last argument. */
export function withScript(launch: Launch, path: string): Launch {
  const commands = launch.payload.commands.map((command) => [...command, path]);
  return { ...launch, payload: { ...launch.payload, commands } };
}

function resultOf(stdout: Spool): string {
  if (stdout.bytes > LIMITS.valueBytes) throw new Error(`it is longer than ${formatSize(LIMITS.valueBytes)}`);
  const pieces: Buffer[] = [];
  for (let position = 0; position < stdout.bytes; ) {
    const piece = stdout.read(position);
    if (!piece) throw new Error("some of it was dropped");
    pieces.push(piece);
    position += piece.length;
  }
  return asValue(Buffer.concat(pieces));
}

export function withArtifacts(
  end: ProcessEnd,
  { values, missing, ...files }: Artifacts,
  stdout: Spool | null,
): ProcessEnd {
  const outputs: TaskOutputs = values ? { values } : {};
  let { message } = end;
  try {
    if (stdout) outputs.result = resultOf(stdout);
  } catch (error) {
    message ??= `its output was not kept as a value: ${(error as Error).message}`;
  }
  return { ...end, ...files, message, harvest: outputs, missing: [...(end.missing ?? []), ...missing] };
}

import type { Missing } from "../../../model/base/results.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import type { OutputStream } from "../../../model/wire/protocol.ts";
import type { Account } from "../../os/accounts.ts";
import type { BatchRun } from "../batch/batch-run.ts";
import { OutputFile, type OutputName, outputName } from "../output/output-file.ts";

/** The files, if any, to which an attempt's streams are copied. Errors go with the rest unless they have their own. */
export class OutputFiles {
  private output: OutputFile | undefined;
  private errors: OutputFile | undefined;

  open(launch: Launch, cwd: string, account: Account | null, batch?: BatchRun): void {
    const { payload, node } = launch;
    const open = (name: OutputName | undefined): OutputFile | undefined =>
      name && new OutputFile(name, node, cwd, account);
    if (batch) {
      const { stdout, stderr } = batch.files();
      this.output = open(stdout);
      this.errors = open(stderr);
    } else if (payload.output !== null) this.output = open(outputName(payload.output, launch));
  }

  write(stream: OutputStream, chunk: Buffer): void {
    ((stream === "stderr" && this.errors) || this.output)?.write(chunk);
  }

  /** Returns what could not be written. It may be called again. */
  close(): Missing[] {
    return [this.output, this.errors].flatMap((file) => {
      file?.close();
      return file?.loss ?? [];
    });
  }
}

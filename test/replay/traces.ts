import { readTrace } from "../../src/replay/swf.ts";

export type Row = [submit: number, run: number, cpus: number, limit: number, user?: number];

/** A trace whose jobs are numbered from 1. */
export function swf(machine: number, rows: Row[]) {
  const line = ([submit, run, cpus, limit, user = 1]: Row, n: number) =>
    `${n + 1} ${submit} -1 ${run} ${cpus} -1 -1 -1 ${limit} -1 1 ${user} -1 -1 -1 -1 -1 -1`;
  return `; MaxProcs: ${machine}\n${rows.map(line).join("\n")}\n`;
}

export function traceOf(content: string | Uint8Array, cpus?: number) {
  return readTrace(Buffer.from(content), "t.swf", cpus);
}

import type { JobId } from "../../model/base/ids.ts";
import { NOT_PRUNED } from "./scans.ts";
import { among, joined, type Sql, sql, verbatim } from "./sql.ts";
import { toStored } from "./text.ts";

export function endedOnNode(node: string, fromMs: number, toMs: number, limit: number): Sql {
  return sql`SELECT record FROM attempts
    WHERE node = ${toStored(node)} AND ended_ms IS NOT NULL AND ended_ms >= ${fromMs} AND placed_ms < ${toMs}
    AND ${NOT_PRUNED} ORDER BY ended_ms DESC LIMIT ${limit}`;
}

export function jobNames(ids: JobId[]): Sql {
  return sql`SELECT id, name FROM jobs WHERE id ${among(ids)}`;
}

export function lastEnding(throughSeq: number): Sql {
  return sql`SELECT ended_seq, ended_ms FROM attempts WHERE ended_seq IS NOT NULL AND ended_seq <= ${throughSeq}
    ORDER BY ended_seq DESC LIMIT 1`;
}

/** Rows of the two steps, and then for CPUs, memory and GPUs the three sums of a `Holding`. */
export function usageSpans(afterSeq: number, throughSeq: number, stepMs: number): Sql {
  const step = sql`CAST(${stepMs} AS BIGINT)`;
  const sums = ["milli_cpus", "memory_bytes", "gpus"].map((column) => {
    const amount = verbatim(`CAST(${column} AS DOUBLE PRECISION)`);
    return sql`sum(${amount}), sum(${amount} * (placed_ms % ${step})), sum(${amount} * (ended_ms % ${step}))`;
  });
  return sql`SELECT placed_ms / ${step}, ended_ms / ${step}, ${joined(", ", sums)} FROM attempts
    WHERE ended_seq IS NOT NULL AND ended_seq > ${afterSeq} AND ended_seq <= ${throughSeq} GROUP BY 1, 2`;
}

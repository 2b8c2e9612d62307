import { memo, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import type { JobView } from "../../../src/model/wire/views.ts";
import { useOutput } from "../../api/output.ts";
import { type Piece, readable } from "../../api/transcript.ts";
import { Empty, Panel } from "../../components/basics.tsx";

const Text = memo(
  ({ piece }: { piece: Piece }): ReactNode => <span className={piece.kind}>{readable(piece.text)}</span>,
);

function Stream({ job, task }: { job: JobView; task: number | undefined }): ReactNode {
  const { pieces, cut, ended } = useOutput(
    job.id,
    task,
    task === undefined && (job.taskCount > 1 || job.workflow !== null),
  );
  const box = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current && pieces.length > 0) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [pieces]);
  if (pieces.length === 0) return <Empty>{ended ? "There was no output." : "No output yet."}</Empty>;
  return (
    <pre
      className="output"
      role="log"
      ref={box}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        atEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {cut && <span className="note">This is the end. All of it: berth logs {job.id}</span>}
      {pieces.map((piece) => (
        <Text key={piece.id} piece={piece} />
      ))}
    </pre>
  );
}

/** A stream ends with its job, so a retry needs another. */
export function Output({ job, task }: { job: JobView; task: number | undefined }): ReactNode {
  const { endedAt } = job;
  const unsuccessful = job.counts.failed + job.counts.cancelled;
  const [seen, setSeen] = useState({ endedAt, unsuccessful, retries: 0 });
  if (endedAt !== seen.endedAt || unsuccessful !== seen.unsuccessful) {
    const retried = seen.endedAt !== null || unsuccessful < seen.unsuccessful;
    setSeen({ endedAt, unsuccessful, retries: seen.retries + Number(retried) });
  }
  return (
    <Panel title={task === undefined ? "Output" : `Output of task ${task}`}>
      <Stream key={seen.retries} job={job} task={task} />
    </Panel>
  );
}

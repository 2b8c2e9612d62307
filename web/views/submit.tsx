import { type ReactNode, useRef, useState } from "react";
import type { SubmitReply } from "../../src/model/wire/api.ts";
import type { CheckedFile, Remark } from "../../src/model/wire/web-api.ts";
import { send } from "../api/request.ts";
import { ErrorMessage, Heading } from "../components/basics.tsx";
import { useAction } from "../components/hooks.ts";
import { Link, navigate } from "../state/router.tsx";

const LINE_HEIGHT = 20;

const EXAMPLE = `type: task
name: hello
commands:
  - echo "hello from $BERTH_NODE"
resources:
  cpu: 1
max_duration: 5m`;

type EditorProps = { text: string; checked?: CheckedFile; change(text: string): void };

interface Applied {
  position: number;
  title: string;
  job?: number;
  warnings: string[];
}

/** A text area with numbered lines, which shows each error and warning beside its line. */
function Editor({ text, checked, change }: EditorProps): ReactNode {
  const lines = text.split("\n").length;
  const marks = new Map<number | null, [string, Remark]>(
    checked?.warnings.map((each) => [each.line, ["waiting", each]]),
  );
  if (checked?.error) marks.set(checked.error.line, ["failed", checked.error]);
  const reveal = (mark: HTMLElement | null): void => mark?.scrollIntoView({ block: "nearest" });
  return (
    <div className="editor panel">
      <div style={{ lineHeight: `${LINE_HEIGHT}px` }}>
        <pre aria-hidden>{Array.from({ length: lines }, (_, n) => n + 1).join("\n")}</pre>
        <textarea
          aria-label="File"
          aria-invalid={Boolean(checked?.error)}
          placeholder={EXAMPLE}
          spellCheck={false}
          wrap="off"
          rows={Math.max(16, lines + 1)}
          value={text}
          onChange={({ target }) => change(target.value)}
        />
        {[...marks].map(
          ([line, [tone, { message }]]) =>
            line !== null && (
              <mark
                key={line}
                className={tone}
                data-line={line}
                ref={tone === "failed" ? reveal : undefined}
                style={{ top: (line - 1) * LINE_HEIGHT }}
              >
                <span>{message}</span>
              </mark>
            ),
        )}
      </div>
    </div>
  );
}

const atLine = ({ line, message }: Remark): string => (line === null ? message : `Line ${line}: ${message}`);

export function SubmitView(): ReactNode {
  const [text, setText] = useState("");
  const [checked, setChecked] = useState<CheckedFile>();
  const [applied, setApplied] = useState<Applied[]>([]);
  const onHost = useRef<HTMLInputElement>(null);
  const { busy, error, perform } = useAction();

  const check = async (): Promise<CheckedFile> => {
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const file = await send<CheckedFile>("POST", "/check", { text, timeZone, noContainers: onHost.current?.checked });
    setChecked(file);
    setApplied([]);
    return file;
  };

  /** Like `berth apply`, it goes in order and stops at a refusal. */
  const submit = async (): Promise<void> => {
    const file = await check();
    for (const [position, { title, method, path, body }] of file.requests.entries()) {
      const { job, warnings = [] } = await send<Partial<SubmitReply>>(method, path.slice("/v1".length), body);
      setApplied((earlier) => [...earlier, { position, title, job: job?.id, warnings }]);
      if (job && file.requests.length === 1 && warnings.length + file.warnings.length === 0)
        navigate(`/jobs/${job.id}`);
    }
  };

  const edit = (next: string): void => {
    setText(next);
    setChecked(undefined);
  };

  return (
    <>
      <Heading title="Submit">
        <span className="muted">Paste a file that berth apply would take.</span>
        <label className="check last">
          <input type="checkbox" ref={onHost} /> No containers
        </label>
        <button type="button" disabled={!text} aria-busy={busy} onClick={() => perform(check)}>
          Check
        </button>
        <button type="button" className="primary" disabled={!text} aria-busy={busy} onClick={() => perform(submit)}>
          Submit
        </button>
      </Heading>
      <Editor text={text} checked={checked} change={edit} />
      <ErrorMessage text={error ?? (checked?.error ? atLine(checked.error) : undefined)} />
      <div role="status" className="messages">
        {checked?.warnings.map(atLine).map((warning) => (
          <p key={warning} className="warning">
            {warning}
          </p>
        ))}
        {checked?.error === null && !error && applied.length === 0 && (
          <p>The file is sound: {checked.requests.map(({ title }) => title).join(", ")}.</p>
        )}
        {applied.map(({ position, title, job, warnings }) => (
          <p key={position}>
            Applied {title} {job && <Link to={`/jobs/${job}`}>as job {job}</Link>}{" "}
            <span className="warning">{warnings.join("; ")}</span>
          </p>
        ))}
      </div>
    </>
  );
}

import { type ReactNode, useEffect, useRef, useState } from "react";
import { ErrorMessage } from "./basics.tsx";
import { useAction } from "./hooks.ts";

interface DialogProps {
  title: string;
  /** What the button that goes ahead says. */
  verb: string;
  danger?: boolean;
  act(fields: FormData): Promise<unknown>;
  children?: ReactNode;
}

/** A form that stays open, with the reason, if the server refuses. */
export function Dialog({ title, verb, danger, act, close, children }: DialogProps & { close(): void }): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const { busy, error, perform } = useAction();
  useEffect(() => ref.current?.showModal(), []);
  return (
    <dialog ref={ref} aria-label={title} onClose={close}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const fields = new FormData(event.currentTarget);
          void perform(async () => {
            await act(fields);
            ref.current?.close();
          });
        }}
      >
        <h2>{title}</h2>
        {children}
        <ErrorMessage text={error} />
        <footer className="answers">
          <button type="button" onClick={() => ref.current?.close()}>
            Back
          </button>
          <button type="submit" className={danger ? "danger" : "primary"} aria-busy={busy}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** A button that asks before it acts. */
export function Action({ label, ...question }: DialogProps & { label: string }): ReactNode {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button type="button" className="ask" onClick={() => setAsking(true)}>
        {label}
      </button>
      {asking && <Dialog {...question} close={() => setAsking(false)} />}
    </>
  );
}

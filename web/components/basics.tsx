import { type ReactNode, useEffect } from "react";
import type { JobView } from "../../src/model/wire/views.ts";
import { localTime } from "../../src/wording/values.ts";
import type { Live } from "../api/live.ts";
import { setQuery, useAddress } from "../state/router.tsx";
import { toneOf } from "../state/theme.ts";
import { number, quantity, relative, sentence, shortTime } from "./format.ts";
import { useNow } from "./hooks.ts";

type Children = { children?: ReactNode };
type FilterProps = { name: string; label: string };

export function Heading({ title, children }: { title: string } & Children): ReactNode {
  useEffect(() => {
    document.title = `${title} · Berth`;
  }, [title]);
  return (
    <div className="heading">
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function Panel({ title, tools, children }: { title: string; tools?: ReactNode } & Children): ReactNode {
  return (
    <section className="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

export function State({ state, label = state }: { state: string; label?: string }): ReactNode {
  return <span className={`state ${toneOf(state)}`}>{label}</span>;
}

export function ErrorMessage({ text }: { text: string | undefined }): ReactNode {
  return text ? (
    <p className="problem" role="alert">
      {sentence(text)}
    </p>
  ) : null;
}

/** Says what is missing, and what to type to get some. */
export function Empty({ command, children }: { command?: string } & Children): ReactNode {
  return (
    <div className="empty">
      <p>{children}</p>
      {command && <code>{command}</code>}
    </div>
  );
}

export function Loaded<T>({ live, children }: { live: Live<T>; children(data: T): ReactNode }): ReactNode {
  if (live.error) return <ErrorMessage text={live.error} />;
  return live.data === undefined ? <p className="empty loading">Loading…</p> : children(live.data);
}

export function Time({ at, distance }: { at: string | null; distance?: boolean }): ReactNode {
  useNow();
  if (at === null) return null;
  return (
    <time dateTime={at} title={localTime(at)}>
      {distance ? relative(at) : shortTime(at, true)}
    </time>
  );
}

const percent = (part: number, whole: number): string => `${whole > 0 ? Math.min(100, (100 * part) / whole) : 0}%`;

export function Bar({ part, whole, mark }: { part: number; whole: number; mark?: number }): ReactNode {
  return (
    <span className="bar" aria-hidden>
      <i className="running" style={{ width: percent(part, whole) }} />
      {mark !== undefined && <b style={{ left: percent(mark, whole) }} />}
    </span>
  );
}

export function Meter({ resource, used = 0, of = 0 }: { resource: string; used?: number; of?: number }): ReactNode {
  if (of === 0) return null;
  return (
    <span className="meter">
      {quantity(resource, used)} <span className="muted">of {quantity(resource, of)}</span>
      <Bar part={used} whole={of} />
    </span>
  );
}

export function Progress({ job: { counts, taskCount } }: { job: JobView }): ReactNode {
  return (
    <span className="meter">
      {number(counts.succeeded + counts.failed + counts.cancelled)}{" "}
      <span className="muted">of {number(taskCount)}</span>
      <span className="bar" aria-hidden>
        {(["succeeded", "failed", "cancelled", "running"] as const).map((state) => (
          <i key={state} className={toneOf(state)} style={{ width: percent(counts[state], taskCount) }} />
        ))}
      </span>
    </span>
  );
}

/** Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  const known = Object.entries(facts).filter(([, value]) => value === 0 || Boolean(value));
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A text field whose value is a parameter of the address. The key `/` goes to it. */
export function Filter({ name, label }: FilterProps): ReactNode {
  const value = useAddress().query.get(name) ?? "";
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      value={value}
      onChange={({ target }) => setQuery({ [name]: target.value })}
    />
  );
}

/** The same for one of a few values. `options` has the text of each, and the empty value is the default. */
export function Choice({ name, label, options }: FilterProps & { options: Record<string, string> }): ReactNode {
  const chosen = useAddress().query.get(name) ?? "";
  return (
    <fieldset className="choice" aria-label={label}>
      {Object.entries(options).map(([value, text]) => (
        <button key={value} type="button" aria-pressed={value === chosen} onClick={() => setQuery({ [name]: value })}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** Sits beside a point of the window, on whichever side it fits. */
export function Tooltip({ x, y, children }: { x: number; y: number } & Children): ReactNode {
  const across = x < innerWidth / 2 ? { left: x + 14 } : { right: innerWidth - x + 14 };
  const down = y < innerHeight - 200 ? { top: y + 14 } : { bottom: innerHeight - y + 14 };
  return (
    <div className="tip" role="tooltip" style={{ ...across, ...down }}>
      {children}
    </div>
  );
}

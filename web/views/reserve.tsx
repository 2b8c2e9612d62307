import type { ReactNode } from "react";
import { parseDuration } from "../../src/model/base/quantities.ts";
import { parseTime } from "../../src/model/base/times.ts";
import type { ReservationSpec } from "../../src/model/reservation/spec.ts";
import { send } from "../api/request.ts";
import { useRights } from "../api/session.ts";
import { Dialog } from "../components/dialog.tsx";

/** The form's fields, as `berth reserve` would take them. */
export interface Draft {
  start: string;
  duration: string;
  nodes: string;
}

export const SOONEST: Draft = { start: "earliest", duration: "1h", nodes: "1" };

function specFrom(fields: FormData): ReservationSpec {
  const text = (name: string): string => String(fields.get(name) ?? "").trim();
  const list = (name: string): string[] =>
    text(name)
      .split(/[\s,]+/)
      .filter(Boolean);
  const start = text("start");
  return {
    name: text("name"),
    start: start === "now" || start === "earliest" ? start : new Date(parseTime(start, Date.now())).toISOString(),
    durationMs: parseDuration(text("duration")),
    ...(/^\d+$/.test(text("nodes")) ? { nodes: Number(text("nodes")) } : { hosts: list("nodes") }),
    users: list("users"),
    maintenance: fields.has("maintenance"),
  };
}

export function Reserve({ draft, close }: { draft: Draft; close(): void }): ReactNode {
  const admin = useRights()();
  return (
    <Dialog
      title="Reserve nodes"
      verb="Reserve"
      act={async (fields) => send("POST", "/reservations", specFrom(fields))}
      close={close}
    >
      <label>
        Name <input name="name" required autoComplete="off" />
      </label>
      <div className="pair">
        <label>
          Start <input name="start" required defaultValue={draft.start} placeholder="now, +2h, earliest" />
        </label>
        <label>
          Duration <input name="duration" required defaultValue={draft.duration} placeholder="1h30m" />
        </label>
      </div>
      <label>
        Nodes, by name or how many <input name="nodes" required defaultValue={draft.nodes} />
      </label>
      <label>
        Other users who may use it <input name="users" />
      </label>
      {admin && (
        <label className="check">
          <input type="checkbox" name="maintenance" /> For maintenance: nothing runs in it
        </label>
      )}
    </Dialog>
  );
}

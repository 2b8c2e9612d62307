import type { ReactNode } from "react";
import { hasEnded } from "../../../src/model/base/states.ts";
import type { JobView } from "../../../src/model/wire/views.ts";
import { send } from "../../api/request.ts";
import { Action } from "../../components/dialog.tsx";

/** Lines of `NAME=VALUE`. */
function valuesIn(fields: FormData): Record<string, string> | undefined {
  const lines = String(fields.get("values") ?? "")
    .split(/\r?\n/)
    .filter(Boolean);
  const pairs = lines.map((line) => {
    const at = line.indexOf("=");
    if (at < 1) throw new Error(`write ${JSON.stringify(line)} as NAME=VALUE`);
    return [line.slice(0, at), line.slice(at + 1)];
  });
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

/** Those that make sense in the job's state. */
export function Actions({ job }: { job: JobView }): ReactNode {
  const { id, state, service, workflow, counts } = job;
  const post = (verb: string, body?: object): Promise<unknown> => send("POST", `/jobs/${id}/${verb}`, body);
  const live = !hasEnded(state) && state !== "stopping";
  const paused = Boolean(workflow?.paused);
  const endedBadly = state === "failed" || state === "cancelled";
  const retriable = workflow ? endedBadly : job.kind === "batch" && (endedBadly || counts.failed > 0);
  return (
    <div className="actions last">
      {live && service && (
        <Action
          label="Scale"
          title={`Scale ${job.name}`}
          verb="Scale"
          act={(fields) => post("scale", { replicas: Number(fields.get("replicas")) })}
        >
          <label>
            Replicas <input type="number" name="replicas" min={0} required defaultValue={service.replicas} />
          </label>
        </Action>
      )}
      {retriable && (
        <Action label="Retry" title={`Retry job ${id}?`} verb="Retry" act={() => post("retry")}>
          <p>Its {state === "cancelled" && "cancelled and "}failed tasks will run again.</p>
        </Action>
      )}
      {live && (state === "suspended" || paused) && (
        <Action
          label="Resume"
          title={`Resume job ${id}?`}
          verb="Resume"
          act={(fields) => post("resume", { values: valuesIn(fields) })}
        >
          {paused && (
            <label>
              Values that its pauses ask for, if any <textarea name="values" rows={3} placeholder="NAME=VALUE" />
            </label>
          )}
        </Action>
      )}
      {live && state !== "suspended" && job.kind !== "pod" && (
        <Action label="Suspend" title={`Suspend job ${id}?`} verb="Suspend" act={() => post("suspend")}>
          <p>What runs goes on, and nothing more starts until it is resumed.</p>
        </Action>
      )}
      {!hasEnded(state) && (
        <Action
          label="Cancel"
          title={`Cancel job ${id}?`}
          verb="Cancel the job"
          danger
          act={() => send("POST", "/jobs/cancel", { jobs: [id] })}
        >
          <p>Its running tasks will be stopped.</p>
        </Action>
      )}
    </div>
  );
}

import type { ReactNode } from "react";
import type { JobDetail } from "../../../src/model/wire/api.ts";
import { sentence } from "../../components/format.ts";

/** What the store lacks of a job's output and files. Those that are merely on their way are left to `Why`. */
export function Missing({ job }: { job: JobDetail }): ReactNode {
  const missing = job.missing.filter(({ state }) => state !== "uploading" || job.endedAt !== null);
  if (missing.length === 0) return null;
  return (
    <section className="panel why" aria-label="Missing results">
      <h2>Its results are not whole</h2>
      <ul>
        {missing.map(({ attempt, task, message }) => (
          <li key={`${attempt} ${message}`}>{sentence(`task ${task}, attempt ${attempt}: ${message}`)}</li>
        ))}
      </ul>
    </section>
  );
}

import type { ReactNode } from "react";
import { counted } from "../../../src/model/base/words.ts";
import { describePolicy } from "../../../src/model/job/policy.ts";
import type { JobDetail, SpecView } from "../../../src/model/wire/api.ts";
import type { JobView, WhyView } from "../../../src/model/wire/views.ts";
import { commandLine, describeAmounts, roughDuration, runTime } from "../../../src/wording/values.ts";
import { useLive } from "../../api/live.ts";
import { useRights } from "../../api/session.ts";
import { Empty, Facts, Heading, Loaded, Panel, Progress, State, Time } from "../../components/basics.tsx";
import { few, sentence } from "../../components/format.ts";
import { useNow } from "../../components/hooks.ts";
import { Link, useAddress, withQuery } from "../../state/router.tsx";
import { Events } from "../events.tsx";
import { JobTable } from "../jobs.tsx";
import { Actions } from "./actions.tsx";
import { Graph } from "./graph.tsx";
import { Grid } from "./grid.tsx";
import { Missing } from "./missing.tsx";
import { Output } from "./output.tsx";
import { Service } from "./service.tsx";
import { Task, Tasks } from "./tasks.tsx";

/** The output of more tasks than this is shown for one at a time. */
const MOST_TASKS_FOLLOWED = 64;

function Why({ job }: { job: JobView }): ReactNode {
  const why = useLive<WhyView>(job.endedAt === null ? `/jobs/${job.id}/why` : null).data;
  if (!why || why.code === "running" || why.code === "ended") return null;
  const facts = {
    "Expected start": why.expectedStart && (
      <>
        <Time at={why.expectedStart} />, <Time at={why.expectedStart} distance />
      </>
    ),
    "Nodes held for it": few(why.hold, 8),
    "What would help": why.suggestions.length > 0 && why.suggestions.map((text) => <div key={text}>{text}</div>),
  };
  return (
    <section className="panel why" aria-label="Why it waits">
      <h2>{sentence(why.reason)}</h2>
      <ul>
        {[...new Set(why.details)].map((detail) => (
          <li key={detail}>{sentence(detail)}</li>
        ))}
      </ul>
      <Facts facts={facts} />
    </section>
  );
}

function Summary({ job, inside }: { job: JobView; inside: boolean }): ReactNode {
  useNow();
  const hasCommand = job.kind === "batch" || job.kind === "service";
  const command = useLive<SpecView>(inside && hasCommand ? `/jobs/${job.id}/spec` : null).data?.command;
  const { schedule, verify } = job;
  const facts = {
    Job: `${job.id}, ${job.nodes ? `a gang of ${job.nodes}` : job.kind}`,
    User: <Link to={withQuery("/jobs", { user: job.user })}>{job.user}</Link>,
    Queue: <Link to={withQuery("/jobs", { queue: job.queue })}>{job.queue}</Link>,
    "Made by": job.parent && <Link to={`/jobs/${job.parent}`}>job {job.parent}</Link>,
    Application: job.app,
    Reservation: job.reservation,
    Priority: job.priority || null,
    "Each task needs": describeAmounts(job.resources),
    Limit: job.timeLimitMs && roughDuration(job.timeLimitMs),
    Preemptible: job.preemptible && "yes",
    Policy: describePolicy(job, "timeLimitMs", "stopGraceMs", "preemptible")
      .map((row) => row.join(": "))
      .join("; "),
    Verified:
      verify && `by ${counted(verify.copies, "node")}${verify.share < 1 ? `, ${100 * verify.share}% of tasks` : ""}`,
    Submitted: <Time at={job.submittedAt} />,
    Started: job.startedAt && <Time at={job.startedAt} />,
    "Ran for": runTime(job),
    Reason: job.endedAt && job.reason,
    Schedule: schedule && `${schedule.cron.join(", ")} (${schedule.timeZone})`,
    "Next run": schedule?.nextAt && <Time at={schedule.nextAt} />,
    "Tasks ended": job.taskCount > 1 && !job.service && <Progress job={job} />,
  };
  return (
    <div className="panel">
      <Facts facts={facts} />
      {command && command.length > 0 && <pre className="command">{commandLine(command)}</pre>}
    </div>
  );
}

function Runs({ job }: { job: JobView }): ReactNode {
  return (
    <Panel title="Runs">
      <Loaded live={useLive<JobView[]>(`/jobs?parent=${job.id}&limit=200`)}>
        {(runs) => (runs.length > 0 ? <JobTable jobs={runs} /> : <Empty>It has made no run yet.</Empty>)}
      </Loaded>
    </Panel>
  );
}

function Work({ job, inside }: { job: JobView; inside: boolean }): ReactNode {
  const asked = useAddress().query.get("task") ?? "";
  const chosen = /^\d{1,15}$/.test(asked) ? Number(asked) : undefined;
  const lone = job.taskCount === 1 && !job.workflow && !job.service;
  const followed = chosen !== undefined || job.taskCount <= MOST_TASKS_FOLLOWED;
  return (
    <>
      {job.workflow && <Graph job={job} chosen={chosen} />}
      {job.service && <Service job={job} service={job.service} />}
      {job.kind === "batch" && !lone && <Grid job={job} chosen={chosen} />}
      {(lone || chosen !== undefined) && <Task key={chosen} job={job} index={chosen} />}
      {inside && followed && job.kind !== "pod" && <Output key={`output ${chosen}`} job={job} task={chosen} />}
      {!lone && !job.service && <Tasks job={job} />}
    </>
  );
}

export function JobPage({ id }: { id: number }): ReactNode {
  const may = useRights();
  return (
    <Loaded live={useLive<JobDetail>(`/jobs/${id}?tasks=0`)}>
      {(job) => (
        <>
          <Heading title={job.name}>
            <State state={job.state} />
            {may(job.user) && <Actions job={job} />}
          </Heading>
          <Why job={job} />
          <Missing job={job} />
          <Summary job={job} inside={may(job.user)} />
          {job.schedule ? <Runs job={job} /> : <Work job={job} inside={may(job.user)} />}
          <Panel title="Events">
            <Events job={id} />
          </Panel>
        </>
      )}
    </Loaded>
  );
}

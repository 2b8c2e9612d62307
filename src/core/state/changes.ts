import type { Changes } from "../../model/records/stored-state.ts";
import type { State } from "./state.ts";

function names(items: { name: string }[]): string[] {
  return items.map(({ name }) => name);
}

function records<T>(items: { record: T }[]): T[] {
  return items.map(({ record }) => record);
}

/** Takes all that the batch has changed out of the tables. The kinds have their own. */
export function takeChanges(state: State): Omit<Changes, "steps" | "quorums"> {
  const { users, secrets, templates, fleets, nodes, queues, attempts, outbox } = state;
  const jobs = state.jobs.unsaved.take();
  const changedQueues = queues.unsaved ? queues.record : null;
  queues.unsaved = false;
  return {
    counters: state.counters,
    queues: changedQueues,
    users: users.unsaved.take(),
    removedUsers: names(users.removed.take()),
    credentials: state.credentials.unsaved.take(),
    secrets: secrets.unsaved.take(),
    removedSecrets: secrets.removed.take(),
    templates: templates.unsaved.take(),
    removedTemplates: templates.removed.take(),
    fleets: fleets.unsaved.take(),
    removedFleets: names(fleets.removed.take()),
    nodes: records(nodes.unsaved.take()),
    removedNodes: names(nodes.removed.take()),
    submitters: state.submitters.take(),
    apps: records(state.apps.unsaved.take()),
    reservations: records(state.reservations.unsaved.take()),
    jobs: records(jobs),
    taskPages: jobs.flatMap(({ tasks, record }) => tasks.takeChangedPages(record.id)),
    jobReferences: outbox.jobReferences,
    attempts: attempts.unsaved.take(),
    amended: attempts.amended.take(),
    events: outbox.events,
  };
}

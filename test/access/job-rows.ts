import { sha256 } from "../../src/platform/hash.ts";
import { serviceSpec } from "../support/services.ts";
import { inMs } from "../support/stories.ts";
import { ADMIN, byToken, INSIDERS, OTHERS, OWNER, type Role, USERS } from "./roles.ts";
import type { Row } from "./row.ts";
import { LAST_EVENT, type World } from "./world.ts";

type Kind = keyof World["jobs"];

const KINDS: Kind[] = [
  "succeeded",
  "unstartable",
  "failedFlow",
  "lockedOut",
  "crashing",
  "unready",
  "flawedSchedule",
  "refusedSchedule",
];

/** A row for each kind of job. `shows` has what its owner reads there. */
function ofEachJob(route: string, admits: Role[], query: string, shows: Partial<Record<Kind, string>> = {}): Row[] {
  return KINDS.map((kind) => ({
    route,
    admits,
    ask: ({ jobs }) => ({ params: { ref: jobs[kind] }, query }),
    shows: shows[kind],
  }));
}

function changing(route: string, body: object = {}): Row {
  return { route, admits: INSIDERS, ask: async (world) => ({ params: { ref: await world.newJob() }, body }) };
}

async function idleService(world: World): Promise<number> {
  return world.newJob(serviceSpec(world.newName(), { replicas: { min: 0, max: 0 } }));
}

const EXEC = { session: { type: "exec", command: ["true"] } };

/** A delta that copies all of its base. */
function copyOf(bytes: number): Buffer {
  const step = Buffer.alloc(18);
  step.writeUIntBE(bytes, 6, 6);
  return step;
}

const TASKS = { succeeded: "hush-item", unstartable: "hush-program", failedFlow: "hush-turn", crashing: "hush-server" };

export const JOB_ROWS: Row[] = [
  { route: "POST /v1/jobs", admits: USERS, ask: () => ({ body: { command: ["true"], on: { node: "none" } } }) },
  { route: "GET /v1/jobs", admits: USERS, shows: "hush-mutex" },
  { route: "GET /v1/jobs", admits: USERS, ask: ({ jobs }) => ({ query: `parent=${jobs.failedFlow}` }) },
  ...ofEachJob("GET /v1/jobs/{ref}", USERS, "", TASKS),
  ...ofEachJob("GET /v1/jobs/{ref}/tasks", USERS, "", TASKS),
  ...ofEachJob("GET /v1/jobs/{ref}/why", USERS, "", {
    lockedOut: "hush-mutex",
    unready: "hush-probe",
    flawedSchedule: "hush-condition",
    refusedSchedule: "hush_removed",
  }),
  ...ofEachJob("GET /v1/jobs/{ref}/steps", USERS, "", { failedFlow: "hush-step" }),
  ...ofEachJob("GET /v1/jobs/{ref}/steps", INSIDERS, "values=true", { failedFlow: "hush-result" }),
  ...ofEachJob("GET /v1/jobs/{ref}/spec", INSIDERS, "", { succeeded: "hush-env" }),
  ...ofEachJob("GET /v1/jobs/{ref}/follow", USERS, "follow=false", { succeeded: "hush-item", lockedOut: "hush-mutex" }),
  ...ofEachJob("GET /v1/jobs/{ref}/follow", INSIDERS, "follow=false&output=true", { succeeded: "hush-output" }),
  ...ofEachJob("GET /v1/jobs/{ref}/files", INSIDERS, "", { succeeded: "hush-file" }),
  {
    route: "GET /v1/jobs/{ref}/files/{attempt}/{hash}",
    admits: INSIDERS,
    async ask({ owner, jobs }) {
      const { attempt, files } = (await owner.files(jobs.succeeded))[0]!;
      return { params: { ref: jobs.succeeded, attempt, hash: files["hush-file"]!.blob } };
    },
    shows: "hush-content",
  },
  { route: "GET /v1/jobs/{ref}/grid", admits: USERS, ask: ({ jobs }) => ({ params: { ref: jobs.succeeded } }) },

  {
    route: "POST /v1/jobs/cancel",
    admits: INSIDERS,
    ask: async (world) => ({ body: { jobs: [await world.newJob()] } }),
  },
  changing("PATCH /v1/jobs/{ref}", { name: "renamed" }),
  changing("POST /v1/jobs/{ref}/suspend"),
  changing("POST /v1/jobs/{ref}/resume"),
  changing("POST /v1/jobs/{ref}/requeue"),
  changing("POST /v1/jobs/{ref}/files/collect"),
  {
    route: "POST /v1/jobs/{ref}/retry",
    admits: INSIDERS,
    async ask(world) {
      const ref = await world.newJob();
      await world.owner.cancel(ref);
      return { params: { ref } };
    },
  },
  {
    route: "POST /v1/jobs/{ref}/scale",
    admits: INSIDERS,
    ask: async (world) => ({ params: { ref: await idleService(world) }, body: { replicas: 0 } }),
  },
  {
    route: "POST /v1/jobs/{ref}/token",
    admits: byToken(INSIDERS),
    ask: async (world) => ({ params: { ref: await idleService(world) } }),
  },
  {
    route: "POST /v1/jobs/{ref}/tickets",
    admits: OWNER,
    ask: ({ ownersTask }) => ({ params: { ref: ownersTask.job }, body: EXEC }),
  },
  {
    route: "GET /v1/tickets/{ticket}",
    admits: OWNER,
    refuses: { status: 404, roles: [...OTHERS, ...ADMIN] },
    async ask(world) {
      const { body } = await world.asOwner(`POST /v1/jobs/${world.ownersTask.job}/tickets`, EXEC);
      return { params: { ticket: body.ticket }, upgrade: "berth-tunnel" };
    },
  },

  { route: "PUT /v1/uploads/{hash}", admits: USERS, ask: () => ({ params: { hash: sha256("bytes") }, body: "bytes" }) },
  { route: "GET /v1/uploads/{hash}", admits: USERS, ask: ({ upload }) => ({ params: { hash: upload.blob } }) },
  {
    route: "PUT /v1/uploads/{hash}/delta",
    admits: OWNER,
    refuses: { status: 404, roles: [...OTHERS, ...ADMIN] },
    async ask({ upload: { blob, bytes }, asOwner }) {
      const { proof } = (await asOwner(`GET /v1/uploads/${blob}`)).body;
      return { params: { hash: blob }, query: `bytes=${bytes}&base=${blob}&proof=${proof}`, body: copyOf(bytes) };
    },
  },

  { route: "GET /v1/apps", admits: USERS, ask: () => ({ query: "all=true" }) },
  { route: "GET /v1/events", admits: USERS, ask: () => ({ query: "after=0" }), shows: "hush_secret" },
  {
    route: "GET /v1/events/follow",
    admits: USERS,
    ask: () => ({ query: "after=0", readUntil: LAST_EVENT }),
    shows: "hush-template",
  },
  { route: "GET /v1/usage", admits: USERS },
  { route: "GET /v1/overview", admits: USERS },
  { route: "GET /v1/overview/use", admits: USERS },
  {
    route: "GET /v1/timeline",
    admits: USERS,
    ask: () => ({ query: `from=${inMs(-3_600_000)}&to=${inMs(3_600_000)}` }),
  },
];

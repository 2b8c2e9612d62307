import { sha256 } from "../../src/platform/hash.ts";

/** Small builders of what a store keeps. */

export const HOLDER = { id: "one", url: "http://127.0.0.1:1" };
export const RIVAL = { id: "two", url: "http://127.0.0.1:2" };
export const LEASE_MS = 60_000;
export const AWKWARD = "'\"; --\\ \0 \u0001 \u00010041 \ud800 \udfff 😀 é %_ $1 ?";

export const IDENTITY = {
  incarnation: "first",
  joinTokenHash: sha256("join"),
  bridgeTokenHash: sha256("bridge"),
  certificate: "certificate",
  privateKey: "key",
};

export const user = (name) => ({
  name,
  admin: name === "admin",
  groups: [],
  unixUser: null,
  tokenHash: sha256(name),
  allowance: null,
});

export const node = (name) => ({
  name,
  agent: sha256(name),
  info: { capacity: { milliCpus: 4000 }, gpus: [], labels: {}, address: "::1", enforcesMemory: false, version: "1" },
  lost: false,
  draining: false,
});

export const secret = (user, name, sealed = "sealed") => ({ user, name, sealed, setAtMs: 1 });

export const fleet = (name, created = 0) => ({ name, id: 1, members: [], removing: false, created });

export const content = (text) => ({ hash: sha256(JSON.stringify(text)), text });

export function job(id, { taskCount = 1, ...fields } = {}) {
  return {
    id,
    kind: "batch",
    name: `job-${id}`,
    user: "ann",
    groups: [],
    queue: "root.default",
    app: null,
    priority: 0,
    reservation: null,
    definition: {
      parts: [{ shape: { resources: { milliCpus: 1000 } }, count: 1 }],
      indices: [[0, taskCount - 1, 1]],
      taskCount,
      payload: sha256("payload"),
      items: null,
      policy: { stopGraceMs: 10_000 },
      after: [],
      afterAny: [],
      startAtMs: null,
    },
    state: "pending",
    reason: null,
    counts: { pending: taskCount, running: 0, succeeded: 0, failed: 0, cancelled: 0 },
    submittedAtMs: 1,
    startedAtMs: null,
    endedAtMs: null,
    waitingSinceMs: 1,
    waitsFor: [],
    cancelled: false,
    suspended: false,
    parent: null,
    countsAsRunning: false,
    nominations: [],
    ...fields,
  };
}

export const endedJob = (id, endedAtMs, fields = {}) => job(id, { state: "succeeded", endedAtMs, ...fields });

export const page = (job, page, states) => ({ job, page, states, tries: {} });

export function attempt(id, job, fields = {}) {
  return {
    id,
    job,
    position: 0,
    index: 0,
    restartCount: 0,
    user: "ann",
    queue: "root.default",
    reservation: null,
    node: "n1",
    launcher: "launcher",
    resources: { milliCpus: 1000 },
    gpus: [],
    gang: null,
    stopBy: null,
    state: "running",
    stopCause: null,
    placedAtMs: 1,
    startedAtMs: 1,
    endedAtMs: null,
    placedSeq: id,
    endedSeq: null,
    epoch: 1,
    exitCode: null,
    reason: null,
    message: null,
    cpuMs: null,
    peakMemoryBytes: null,
    stdout: null,
    stderr: null,
    ...fields,
  };
}

export const endedAttempt = (id, job, endedSeq, fields = {}) =>
  attempt(id, job, { state: "succeeded", exitCode: 0, endedAtMs: 2, endedSeq, ...fields });

export const app = (id, generation, createdAtMs, completesAtMs = null) => ({
  user: "ann",
  id,
  generation,
  state: completesAtMs === null ? "running" : "completed",
  createdAtMs,
  completesAtMs,
});

export const reservation = (id, endedAtMs = null) => ({
  id,
  name: `r${id}`,
  state: endedAtMs === null ? "waiting" : "ended",
  endedAtMs,
});

export const event = (seq, atMs, type, fields = {}) => ({ seq, atMs, epoch: 1, type, ...fields });

export const request = (key, atMs = 1) => ({ key, fingerprint: sha256("sent"), reply: { key }, atMs });

export const COUNTERS = { incarnation: "first", lastJob: 1, lastAttempt: 2, lastReservation: 3, lastSeq: 4, nowMs: 5 };

export function changes(fields = {}) {
  return {
    counters: COUNTERS,
    queues: null,
    users: [],
    removedUsers: [],
    secrets: [],
    removedSecrets: [],
    credentials: [],
    fleets: [],
    removedFleets: [],
    nodes: [],
    removedNodes: [],
    submitters: [],
    apps: [],
    reservations: [],
    jobs: [],
    taskPages: [],
    attempts: [],
    amended: [],
    events: [],
    requests: [],
    templates: [],
    removedTemplates: [],
    quorums: [],
    steps: [],
    jobReferences: [],
    ...fields,
  };
}

export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n + 1));

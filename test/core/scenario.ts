import { Cluster } from "../../src/core/cluster.ts";
import { parseDuration } from "../../src/model/base/quantities.ts";
import { toResources } from "../../src/model/base/resources.ts";
import { isOnNode } from "../../src/model/base/results.ts";
import { programHashOf } from "../../src/model/records/job.ts";
import { toSubmission } from "../../src/model/submission/split.ts";
import { sha256 } from "../../src/platform/hash.ts";

export const T0 = Date.parse("2030-01-01T00:00:00Z");
export const ms = parseDuration;
export const at = (offset: string) => new Date(T0 + ms(offset)).toISOString();

const SETTINGS = {
  epoch: 1,
  nodeTimeoutMs: 30_000,
  appLingerMs: 30_000,
  maxLiveJobsPerUser: 200_000,
  hash: sha256,
  entropy: "fixed",
};
const copy = (value) => JSON.parse(JSON.stringify(value));

/** Drives the core one batch at a time, keeps what it commits, and plays agents that do as they are told. */
export class Scenario {
  cluster: Cluster;
  nowMs = T0;
  events = [];
  orders = [];
  /** What the agents run, by attempt id. */
  processes = new Map();
  /** The exits that the agents have not been told to forget, of those that left something to upload. */
  kept = new Map();
  private incarnation = "first";
  private counters = null;
  private queuesRecord = null;
  private tables = Object.fromEntries(
    [
      "users",
      "credentials",
      "secrets",
      "fleets",
      "nodes",
      "submitters",
      "apps",
      "reservations",
      "jobs",
      "taskPages",
      "attempts",
      "templates",
      "steps",
      "quorums",
      "contents",
    ].map((name) => [name, new Map()]),
  );
  private agents = new Map();
  private lastConnection = 0;

  constructor(private settings = {}) {
    const admin = { name: "admin", admin: true, groups: [], unixUser: null, tokenHash: "admin", allowance: null };
    this.tables.users.set("admin", admin);
    this.restart();
  }

  /** Loads a new core from what was committed, as a new leader would; the agents then say hello again. */
  restart(incarnation = this.incarnation) {
    this.incarnation = incarnation;
    const all = (table) => copy([...this.tables[table].values()]);
    const live = (table) => all(table).filter((record) => record.endedAtMs === null);
    const snapshot = {
      incarnation,
      counters: copy(this.counters),
      queues: copy(this.queuesRecord),
      ...Object.fromEntries(
        ["users", "credentials", "secrets", "fleets", "nodes", "submitters", "templates"].map((table) => [
          table,
          all(table),
        ]),
      ),
      ...this.past,
      ...Object.fromEntries(["reservations", "jobs", "attempts"].map((table) => [table, live(table)])),
      awaited: all("jobs").filter(({ endedAtMs }) => endedAtMs !== null),
      retained: all("attempts").filter((attempt) => attempt.endedSeq !== null && attempt.missing?.some(isOnNode)),
      apps: all("apps").filter((app) => app.state !== "completed"),
    };
    this.cluster = new Cluster(snapshot, { ...SETTINGS, ...this.settings }, this.nowMs);
    this.commit();
    for (const [name, agent] of this.agents) if (agent.connection) this.hello(name);
    return this;
  }

  commit() {
    do {
      this.cluster.decide(this.past);
      const { changes, deliveries } = this.cluster.drain();
      this.store(copy(changes));
      for (const [connection, delivery] of deliveries) this.deliver(connection, copy(delivery));
    } while (this.cluster.wakeAtMs <= this.nowMs);
  }

  private store(changes) {
    const keys = {
      users: (user) => user.name,
      credentials: (record) => record.name,
      secrets: ({ user, name }) => `${user} ${name}`,
      fleets: (fleet) => fleet.name,
      nodes: (node) => node.name,
      submitters: ({ queue, user }) => `${queue} ${user}`,
      apps: ({ user, id, generation }) => `${user} ${id} ${generation}`,
      taskPages: ({ job, page }) => `${job} ${page}`,
      templates: ({ user, name }) => `${user} ${name}`,
      steps: ({ job, number }) => `${job} ${number}`,
      quorums: ({ job, position }) => `${job} ${position}`,
      contents: ({ hash }) => hash,
    };
    changes.attempts.push(...changes.amended);
    changes.contents = changes.jobReferences.flatMap(({ contents }) => contents);
    for (const [name, table] of Object.entries(this.tables)) {
      for (const record of changes[name]) table.set(keys[name]?.(record) ?? record.id, record);
    }
    for (const name of changes.removedUsers) this.tables.users.delete(name);
    for (const secret of changes.removedSecrets) this.tables.secrets.delete(keys.secrets(secret));
    for (const template of changes.removedTemplates) this.tables.templates.delete(keys.templates(template));
    for (const name of changes.removedFleets) this.tables.fleets.delete(name);
    for (const name of changes.removedNodes) this.tables.nodes.delete(name);
    this.counters = changes.counters;
    this.queuesRecord = changes.queues ?? this.queuesRecord;
    this.events.push(...changes.events);
  }

  protected deliver(connection, { orders, refusal }) {
    const [node, agent] = [...this.agents].find(([, agent]) => agent.connection === connection) ?? [];
    if (!agent) return;
    for (const order of orders) {
      this.orders.push({ node, ...order });
      if (order.type === "start") this.processes.set(order.attempt, { node, ...order, stopped: false });
      const process = this.processes.get(order.attempt);
      if (process && order.type === "stop") process.stopped = true;
      if (process && order.type === "stopBy") process.stopBy = order.stopBy;
      if (order.type === "forget") for (const attempt of order.attempts) this.kept.delete(attempt);
    }
    if (refusal) Object.assign(agent, { connection: null, refusal });
  }

  /** All of the past, each part copied only if the core looks at it. */
  get past() {
    const part = (table) => ({ enumerable: true, get: () => copy([...this.tables[table].values()]) });
    const programs = () =>
      [...this.tables.jobs.values()].flatMap((job) => {
        const hash = programHashOf(job);
        return hash ? { hash, program: this.content(hash) } : [];
      });
    const parts = Object.fromEntries(
      ["jobs", "taskPages", "quorums", "steps", "apps"].map((name) => [name, part(name)]),
    );
    return Object.defineProperties({}, { ...parts, programs: { enumerable: true, get: programs } });
  }

  content(hash) {
    return JSON.parse(this.tables.contents.get(hash).text);
  }

  /** The core's answer, refusal or not. Without `commit`, the batch stays open for more. */
  try(user, request, commit = true) {
    if (!this.tables.users.has(user)) this.user(user);
    const result = this.cluster.request(user, request, this.past);
    if (commit) this.commit();
    return result;
  }

  do(user, request) {
    return accepted(this.try(user, request));
  }

  user(name, settings = {}) {
    const defaults = { admin: false, groups: [], unixUser: name, allowance: null, tokenHash: name };
    this.do("admin", { type: "addUser", name, settings: { ...defaults, ...settings } });
    return this;
  }

  trySubmit(user, { time, ...spec } = {}, commit = true) {
    const array = typeof spec.array === "number" ? `1-${spec.array}` : spec.array;
    const full = { command: spec.workflow ? undefined : ["true"], timeLimitMs: time && ms(time), ...spec, array };
    const { submission, contents } = toSubmission(copy(full), sha256);
    for (const content of contents) this.tables.contents.set(content.hash, content);
    return this.try(user, { type: "submit", job: submission }, commit);
  }

  /** Returns the job's id. `array` may be a count, and `time` a duration. */
  submit(user, spec = {}) {
    return accepted(this.trySubmit(user, spec)).job.id;
  }

  cancel(job, tasks = null) {
    return this.do("admin", { type: "cancel", jobs: [job], tasks });
  }

  queues(queues, rest = {}, root = {}) {
    this.do("admin", { type: "applyQueues", config: { root: { name: "root", queues, ...root }, ...rest } });
    return this;
  }

  tryReserve(name, { start, duration = "1h", preempt = false, by = "admin", nodes = 1, hosts, part, ...rest }) {
    const openings = /^[a-z]/.test(start) ? start : [T0 + ms(start)];
    const labels = {};
    const target = hosts
      ? { kind: "hosts", hosts }
      : part
        ? { kind: "part", resources: toResources(part), labels }
        : { kind: "nodes", count: nodes, labels };
    const defaults = { repeat: null, users: [], groups: [], maintenance: false, removeOnIdle: false };
    const terms = { ...defaults, openings, durationMs: ms(duration), target, ...rest };
    return this.try(by, { type: "reserve", name, terms, preempt, replace: false });
  }

  reserve(name, options) {
    return accepted(this.tryReserve(name, options));
  }

  join(
    name,
    { labels = {}, blocks, fleet, runtime, sharedAccount, model = "NVIDIA A100-SXM4-80GB", ...amounts } = { cpus: 1 },
    greeting = {},
  ) {
    const gpus = Array.from({ length: amounts.gpus ?? 0 }, (_, id) => ({
      id: `${id}`,
      model,
      vendor: "nvidia",
      memoryBytes: 80 * 2 ** 30,
    }));
    const info = {
      capacity: toResources(amounts),
      blocks,
      fleet,
      runtime,
      sharedAccount,
      gpus,
      labels,
      address: `${name}.test`,
      enforcesMemory: true,
      version: "0",
    };
    // A machine that joins again after its removal has a new credential.
    let secret = this.agents.get(name)?.secret ?? name;
    while (this.cluster.removalOf(secret)) secret += "+";
    this.agents.set(name, { info, secret, launcher: `${name}-launcher`, connection: null });
    return this.hello(name, greeting);
  }

  /** Connects a node's agent afresh. It lists the processes that it has, unless `greeting` says otherwise. */
  hello(name, greeting = {}) {
    const agent = this.agents.get(name);
    agent.connection = ++this.lastConnection;
    agent.launcher = greeting.launcher ?? agent.launcher;
    const started = this.running({ node: name }).map(({ attempt }) => ({ attempt, startedAtMs: this.nowMs }));
    const { info, secret, launcher, connection } = agent;
    const exited = [...this.kept.values()].filter(({ node }) => node === name);
    this.cluster.handle({
      type: "hello",
      connection,
      greeting: { name, agent: secret, proof: { token: "cluster" }, launcher, info, started, exited, ...greeting },
    });
    this.commit();
    return this;
  }

  cut(name) {
    const agent = this.agents.get(name);
    this.cluster.handle({ type: "disconnected", connection: agent.connection });
    agent.connection = null;
    this.commit();
    return this;
  }

  /** Ends processes: those of a job, or these. One that was told to stop ends as stopped, with the code given. */
  exit(which, exitCode = 0, ending = undefined, more = {}) {
    for (const { attempt, node, stopped } of typeof which === "number"
      ? this.running({ job: which })
      : [which].flat()) {
      this.processes.delete(attempt);
      const exit = {
        attempt,
        exitCode,
        ending: ending ?? (stopped ? "stopped" : "exited"),
        startedAtMs: this.nowMs,
        ...more,
      };
      if (exit.missing) this.kept.set(attempt, { node, ...exit });
      this.cluster.handle({
        type: "report",
        connection: this.agents.get(node).connection,
        report: { started: [], exited: [exit] },
      });
    }
    this.commit();
    return this;
  }

  /** Ends processes that leave a file, `out`, to be uploaded. */
  exitWithFile(which, exitCode = 0) {
    return this.exit(which, exitCode, undefined, { missing: [{ part: "file", name: "out", state: "uploading" }] });
  }

  /** Has the agents tell how it goes with the files of a job, or with that of one attempt. */
  upload(which, outcome = "stored", more = {}) {
    const stored = outcome === "stored" ? { blob: "f".repeat(64), bytes: 5 } : undefined;
    for (const { attempt } of typeof which === "number"
      ? this.attempts(which).map(({ id }) => ({ attempt: id }))
      : [which]) {
      const uploads = [{ attempt, part: "file", name: "out", outcome, stored, ...more }];
      const { connection } = this.agents.get(this.tables.attempts.get(attempt).node);
      this.cluster.handle({ type: "report", connection, report: { started: [], exited: [], uploads } });
    }
    this.commit();
    return this;
  }

  /** Has the agents report on replicas' probes: those of a job, or these. */
  health(which, ready = true) {
    for (const { attempt, node } of this.select(which)) {
      const report = { started: [], exited: [], health: [{ attempt, ready, message: ready ? null : "refused" }] };
      this.cluster.handle({ type: "report", connection: this.agents.get(node).connection, report });
    }
    this.commit();
    return this;
  }

  observe(observation) {
    this.cluster.handle(observation);
    this.commit();
    return this;
  }

  private select(which) {
    return typeof which === "number" ? this.running({ job: which }) : [which].flat();
  }

  /** Lets every process that has been told to stop do so. */
  obey() {
    return this.exit(this.running({ stopped: true }));
  }

  /** Moves the clock without giving the core its turn, so that the next input comes before any timer. */
  skip(duration) {
    this.nowMs += ms(duration);
    this.cluster.setTime(this.nowMs);
    for (const { connection } of this.agents.values())
      if (connection) this.cluster.handle({ type: "heartbeat", connection });
    return this;
  }

  wait(duration) {
    this.skip(duration).commit();
    return this;
  }

  running(filter = {}) {
    return [...this.processes.values()].filter((process) =>
      Object.entries(filter).every(([key, value]) => process[key] === value),
    );
  }

  /** How many processes each user, queue or job has. */
  runningBy(field) {
    const counts = {};
    for (const { job } of this.running()) {
      const key = this.job(job)[field];
      counts[key] = (counts[key] ?? 0) + 1;
    }
    return counts;
  }

  job(id) {
    return this.tables.jobs.get(id);
  }

  state(id) {
    return this.job(id).state;
  }

  attempts(job) {
    return [...this.tables.attempts.values()].filter((attempt) => attempt.job === job);
  }

  apps() {
    return [...this.tables.apps.values()].map(
      ({ user, id, generation, state }) => `${user}/${id}#${generation} ${state}`,
    );
  }

  why(job, asker = "admin") {
    return this.cluster.why([job], undefined, this.tables.users.get(asker))[0];
  }

  node(name) {
    return this.cluster.nodes().find((node) => node.name === name);
  }

  refusalOf(name) {
    return this.agents.get(name).refusal;
  }
}

function accepted(result) {
  if (!result.ok) throw new Error(`refused: ${result.refusal.message}`);
  return result.value;
}

export const scenario = (settings = {}) => new Scenario(settings);

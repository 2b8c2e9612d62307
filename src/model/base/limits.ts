const MIB = 1024 * 1024;

/** The limits that the manual states. Anything beyond one is refused at once. */
export const LIMITS = {
  specBytes: 4 * MIB,
  itemListBytes: 256 * MIB,
  nesting: 100,
  /** In a request that is neither a submission nor an administrator's. */
  valuesPerRequest: 32_768,
  tasksPerJob: 10_000_000,
  rangesPerArray: 25_000,
  nodesPerGang: 10_000,
  nodesPerFleet: 10_000,
  replicas: 1_000,
  stepsPerWorkflow: 250_000,
  runsPerWorkflow: 50_000,
  runsPerUser: 100_000,
  workflowBytesPerUser: 512 * MIB,
  bundleBytes: 4 * 1024 * 1024 * MIB,
  /** Unless the server's `--max-uploads` says otherwise. */
  uploadBytesPerUser: 1024 * 1024 * MIB,
  /** Unless the server's `--max-results` says otherwise. */
  resultBytesPerUser: 100 * 1024 * 1024 * MIB,
  valueBytes: 256 * 1024,
  valueBytesPerAttempt: 4 * MIB,
  valueBytesPerWorkflow: 128 * MIB,
  templateBytesPerUser: 16 * MIB,
  portsPerNode: 5_000,
  copies: 9,
  verifiedTasksPerRetry: 20_000,
  spotCheckedTasks: 1_000_000,
  parameters: 1_000,
  warningLeadMs: 3_600_000,
  graceForOthersMs: 3_600_000,
  secretBytes: 64 * 1024,
  secretsPerJob: 1_000,
  /** These three are Linux's own: for an argument or a variable, for all of them together at best, and for a path. */
  argumentBytes: 128 * 1024,
  launchBytes: 6 * MIB,
  pathBytes: 4096,
  liveJobsPerUser: 200_000,
  liveJobBytesPerUser: 128 * MIB,
  outputBytesPerAttempt: 1024 * MIB,
  occurrencesPerReservation: 1_000,
  reservationsPerUser: 200,
  windowsPerUser: 5_000,
  durationMs: 100 * 365 * 86_400_000,
} as const;

export const DEFAULT_STOP_GRACE_MS = 10_000;

/** The one node of a local cluster. Not the host's name, which on a laptop changes with the network. */
export const LOCAL_NODE = "local";

/** How many times a task is tried again because its node was lost, apart from its own retries. */
export const LOST_RETRIES = 3;

/** Output up to this size travels with the exit report; longer output goes to the blob store. */
export const INLINE_OUTPUT_BYTES = 16 * 1024;

/** An item list is stored in chunks of this many, so that starting a task reads one chunk. Long items end one sooner. */
export const ITEMS_PER_CHUNK = 1_000;
export const CHARACTERS_PER_CHUNK = MIB;

/** How long a request's key, and the reply that goes with it, are kept. */
export const REQUEST_MEMORY_MS = 86_400_000;

/** One step of a queue's dotted path. Case does not matter. */
export const QUEUE_NAME = /^[A-Za-z0-9_:#/@-]{1,64}$/;

/** A service's name is part of a URL, and a fleet's of its instances' names. */
export const HOST_LIKE_NAME = /^[a-z][a-z0-9-]{0,62}$/;

/** It starts with no dash, so a container runtime cannot take it for an option. */
export const IMAGE_NAME = /^[A-Za-z0-9][A-Za-z0-9_.:/@-]{0,511}$/;

export const WARNING_SIGNALS = [
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGUSR1",
  "SIGUSR2",
  "SIGALRM",
  "SIGTERM",
  "SIGCONT",
  "SIGURG",
  "SIGXCPU",
] as const;

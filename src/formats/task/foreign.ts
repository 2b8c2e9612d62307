import { ignored, type Table, unsupported } from "../syntax/table.ts";

const NO_CONTAINERS = "tasks run on the node itself, not in a container";
const NO_FILES = "nothing is copied to a node; use a directory that the nodes share as working_dir";
const cloudOnly = ignored("it chooses cloud machines, and tasks run on the cluster's own nodes");

/** The fields of a dstack task for which Berth has no counterpart. */
export const FOREIGN_FIELDS: Table<unknown> = {
  image: unsupported(`${NO_CONTAINERS}; remove it to run the commands there`),
  docker: unsupported(NO_CONTAINERS),
  user: unsupported("the agent chooses the account that a task runs as"),
  volumes: unsupported(`${NO_CONTAINERS}; use the node's own paths`),
  files: unsupported(NO_FILES),
  repos: unsupported(NO_FILES),
  fleets: unsupported("choose nodes by their labels, with on"),
  instances: unsupported("choose nodes by their labels, with on"),
  schedule: unsupported("a task runs once; start sets when"),
  utilization_policy: unsupported("the use of GPUs is not watched; max_duration limits a task's time"),
  dstack: unsupported("a task gets no access to the server"),

  python: ignored("the node's own Python is used"),
  nvcc: ignored("the node's own CUDA toolkit is used"),
  privileged: ignored(NO_CONTAINERS),
  registry_auth: ignored(NO_CONTAINERS),
  ports: ignored("nothing is forwarded; a task listens on its node's own ports"),
  single_branch: ignored("no repository is cloned"),
  home_dir: ignored("it does nothing in dstack either"),
  setup: ignored("it does nothing in dstack either"),
  startup_order: (field) => {
    if (field.choice(["any", "master-first", "workers-first"]) !== "any")
      field.warn("ignored: all nodes start together");
    return {};
  },

  backends: cloudOnly,
  regions: cloudOnly,
  availability_zones: cloudOnly,
  instance_types: cloudOnly,
  backend_options: cloudOnly,
  spot_policy: cloudOnly,
  max_price: cloudOnly,
  creation_policy: cloudOnly,
  idle_duration: cloudOnly,
};

import { type Container, containerSchema } from "../../model/job/environment-spec.ts";
import { type JobSpec, jobSpecSchema } from "../../model/job/spec.ts";
import { cannotRun, type ReadContext } from "../syntax/context.ts";
import type { Field } from "../syntax/field.ts";
import { readFields, type Table, validate } from "../syntax/table.ts";
import { withSecrets } from "./interpolation.ts";
import { gigabytes } from "./values.ts";
import { readVolume } from "./volumes.ts";

const NAMES = ["image", "docker", "python", "user", "working_dir", "privileged", "volumes", "registry_auth"] as const;

/** What these fields mean depends on whether there is a container, so they stay as they are until that is known. */
export type EnvironmentFields = Partial<Record<(typeof NAMES)[number], Field>>;

export const ENVIRONMENT_FIELDS: Table<EnvironmentFields> = Object.fromEntries(
  NAMES.map((name) => [name, (field: Field) => ({ [name]: field })]),
);

type Environment = Pick<JobSpec, "container" | "python" | "cwd">;
type RegistryAuth = NonNullable<Container["registryAuth"]>;

/** A tool that has passed `3.10` through a number writes it as 3.1, which dstack too takes for 3.10. */
function readPython(field: Field): JobSpec["python"] {
  const version = field.text().trim();
  return validate(jobSpecSchema.shape.python, version === "3.1" ? "3.10" : version, field);
}

function readRegistryAuth(field: Field, context: ReadContext): RegistryAuth {
  const { username, password } = readFields<RegistryAuth>(field, {
    username: (part) => ({ username: withSecrets(part, context) }),
    password: (part) => ({ password: withSecrets(part, context) }),
  });
  return username && password ? { username, password } : field.fail("needs a username and a password");
}

function readContainer(image: string, given: EnvironmentFields, shm: Field[], context: ReadContext): Container {
  const { user, working_dir: directory, privileged, volumes, registry_auth: login } = given;
  const container: Container = { image };
  const add = (field: Field, part: Partial<Container>): void => {
    Object.assign(container, validate(containerSchema.partial(), part, field));
  };
  if (user) add(user, { user: user.text().trim() });
  if (directory) add(directory, { workingDir: directory.text() });
  if (privileged) add(privileged, { privileged: privileged.boolean() });
  if (volumes) add(volumes, { volumes: volumes.items().map(readVolume) });
  if (login) add(login, { registryAuth: readRegistryAuth(login, context) });
  // A gang's groups share one description of their container.
  for (const size of shm) add(size, { shmSize: Math.max(size.parse(gigabytes), container.shmSize ?? 0) });
  const targets = container.volumes?.map(({ target }) => target) ?? [];
  if (new Set(targets).size < targets.length) volumes?.fail("two volumes have the same path; keep one");
  return container;
}

/** Without a container, says what becomes of each field that describes one. */
function leaveOutContainer(given: EnvironmentFields, shm: Field[], context: ReadContext): void {
  const ignore = (field: Field | undefined, reason: string): void => field?.warn(`ignored: ${reason}`);
  // Whoever gives --no-containers has asked for these losses.
  const lose = (field: Field, reason: string): void =>
    context.noContainers ? ignore(field, reason) : cannotRun(field, context, `${reason}; name an image`);

  ignore(given.image, "with --no-containers the commands run on the node itself");
  ignore(given.registry_auth, "no image is pulled");
  if (given.privileged?.boolean()) ignore(given.privileged, "the commands run in no container");
  if (given.docker?.boolean()) given.docker.warn("the commands run on the node itself, and need Docker to be there");
  if (given.user) lose(given.user, "outside a container, the agent chooses the account");
  for (const size of shm) ignore(size, "outside a container, the node's own /dev/shm is used");
  for (const field of given.volumes?.items() ?? []) {
    const { source, target, optional } = readVolume(field);
    const reason = `outside a container, ${target} is the node's own directory`;
    if (source === target || optional) ignore(field, reason);
    else lose(field, `${reason}, not ${source}`);
  }
}

/** Where a job's commands run: in an image, or on the node itself, with the Python that they ask for. */
export function readEnvironment(given: EnvironmentFields, shm: Field[], context: ReadContext): Environment {
  const { image: named, python, docker, working_dir: directory } = given;
  if (named) python?.fail("cannot stand beside image, which brings its own Python");
  const image = context.image ?? (named && validate(containerSchema.shape.image, named.text().trim(), named));
  if (image !== undefined && !context.noContainers) {
    if (docker?.boolean()) docker.fail("not supported: Docker inside an image; keep one of the two");
    python?.warn("ignored: the image brings its own Python");
    return { container: readContainer(image, given, shm, context) };
  }
  leaveOutContainer(given, shm, context);
  return {
    python: python && readPython(python),
    cwd: directory && validate(jobSpecSchema.shape.cwd, directory.text(), directory),
  };
}

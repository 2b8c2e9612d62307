import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quoted, Unstartable } from "../processes/unstartable.ts";
import type { CallOptions, Runtime } from "./runtime.ts";

const DOCKER_HUB = "docker.io";

/** The name under which both runtimes look for a Docker Hub login. */
const DOCKER_HUB_LOGIN = "https://index.docker.io/v1/";

export interface Image {
  id: string;
  /** `USER` or `USER:GROUP`. Empty for root. */
  user: string;
  workingDir: string | null;
}

export interface Login {
  username: string;
  password: string;
}

/** A short name means Docker Hub, as it does to Docker. Podman alone would ask which registry is meant. */
export function qualify(name: string): string {
  if (!name.includes("/")) return `${DOCKER_HUB}/library/${name}`;
  return /^([^/]*[.:][^/]*|localhost)\//.test(name) ? name : `${DOCKER_HUB}/${name}`;
}

export async function findImage(runtime: Runtime, name: string): Promise<Image | undefined> {
  const format = "--format={{.Id}} {{.Config.User}} {{.Config.WorkingDir}}";
  const { stdout } = await runtime.call(["image", "inspect", format, "--", name]);
  const [, id, user = "", workingDir] = /^((?:sha256:)?[0-9a-f]{64}) (\S*) (.*)/.exec(stdout) ?? [];
  return id ? { id, user, workingDir: workingDir || null } : undefined;
}

/** The login is in a private file for as long as the pull lasts, and the runtime's own logins are not touched. */
export async function pullImage(
  runtime: Runtime,
  name: string,
  login: Login | undefined,
  options: CallOptions,
): Promise<Image> {
  const reference = qualify(name);
  const directory = join(runtime.directory, "login");
  const file = join(directory, "config.json");
  // Without its prefix, podman would take `dir:/root/x` or `oci-archive:…` for a path on the node.
  const args =
    runtime.name === "podman"
      ? ["pull", "--quiet", ...(login ? [`--authfile=${file}`] : []), "--", `docker://${reference}`]
      : [...(login ? [`--config=${directory}`] : []), "pull", "--quiet", "--", reference];
  try {
    if (login) {
      mkdirSync(directory, { mode: 0o700 });
      writeFileSync(file, loginText(reference, login), { mode: 0o600 });
    }
    const { exitCode, errorLine } = await runtime.call(args, options);
    const image = exitCode === 0 ? await findImage(runtime, reference) : undefined;
    if (!image) throw new Unstartable(`${runtime.name} cannot pull the image ${quoted(name)}: ${errorLine}`);
    return image;
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

function loginText(reference: string, { username, password }: Login): string {
  const registry = reference.slice(0, reference.indexOf("/"));
  const auth = Buffer.from(`${username}:${password}`).toString("base64");
  return JSON.stringify({ auths: { [registry === DOCKER_HUB ? DOCKER_HUB_LOGIN : registry]: { auth } } });
}

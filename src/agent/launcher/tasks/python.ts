import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { quote } from "shlex";
import { orUndefined } from "../../../platform/errors.ts";
import { ownIdentity, SYSTEM_PATH } from "../../os/accounts.ts";
import { findProgram, type ProgramSearch } from "../processes/programs.ts";
import { writeWithMode } from "../processes/scratch.ts";
import { Unstartable } from "../processes/unstartable.ts";
import { SHELL } from "../processes/wrapper.ts";

/** Looks in the task's PATH, the agent's, and what uv has installed. The caller has taken the account's rights. */
export function findPython(version: string, search: ProgramSearch): string {
  const onPath = `${search.path}:${process.env.PATH ?? SYSTEM_PATH}`.split(":");
  const directories = [...onPath.flatMap((each) => behindShims(each, version)), ...uvDirectories(version, search)];
  try {
    return findProgram(`python${version}`, { ...search, path: directories.join(":") });
  } catch {
    throw new Unstartable(
      `node ${search.node} has no Python ${version}; put python${version} on its agent's PATH, run \`uv python install ${version}\` there, or name an image`,
      127,
    );
  }
}

/** A shim of pyenv, asdf or mise is there whether or not its version is chosen, and may search PATH and find us again. */
function behindShims(directory: string, version: string): string[] {
  if (basename(directory) !== "shims") return [directory];
  return ["../versions", "../installs/python"].flatMap((root) => installed(join(directory, root), `${version}.`));
}

/** Read from uv's directories, since uv itself would hold up the launcher and might download one. */
function uvDirectories(version: string, { account }: ProgramSearch): string[] {
  const { UV_PYTHON_INSTALL_DIR, XDG_DATA_HOME } = process.env;
  const own = UV_PYTHON_INSTALL_DIR ?? join(XDG_DATA_HOME ?? join(ownIdentity().home, ".local/share"), "uv/python");
  const roots = account ? [join(account.home, ".local/share/uv/python"), own] : [own];
  return roots.flatMap((root) => installed(root, `cpython-${version}.`));
}

/** Newest first, and without variants such as `+freethreaded`. */
function installed(root: string, prefix: string): string[] {
  return (orUndefined(() => readdirSync(root)) ?? [])
    .filter((name) => name.startsWith(prefix) && !name.includes("+"))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .map((name) => join(root, name, "bin"));
}

/** Scripts and not links: Python finds its virtual environment by the path that it was started with. */
export function writePythonCommands(directory: string, python: string, version: string): void {
  for (const suffix of ["", "3", version]) {
    writeWithMode(`${directory}/python${suffix}`, `#!${SHELL}\nexec ${quote(python)} "$@"\n`, 0o755);
    writeWithMode(`${directory}/pip${suffix}`, `#!${SHELL}\nexec ${quote(python)} -m pip "$@"\n`, 0o755);
  }
}

/** Its commands come first. What pip installs lands beside the interpreter, and comes last so that it hides nothing. */
export function pathWithPython(path: string, commands: string, python: string): string {
  return [...new Set([commands, ...path.split(":"), dirname(python), dirname(realpathSync(python))])].join(":");
}

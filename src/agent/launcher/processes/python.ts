import { readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { quote } from "shlex";
import { ownIdentity, SYSTEM_PATH } from "./accounts.ts";
import { findProgram, type Search } from "./programs.ts";
import { writeWithMode } from "./scratch.ts";
import { Unstartable } from "./unstartable.ts";
import { SHELL } from "./wrapper.ts";

/** Looks in the task's PATH, the agent's, and what uv has installed. The caller has taken the account's rights. */
export function findPython(version: string, search: Search): string {
  const directories = [search.path, process.env.PATH ?? SYSTEM_PATH, ...uvDirectories(version, search)];
  try {
    return findProgram(`python${version}`, { ...search, path: directories.join(":") });
  } catch {
    throw new Unstartable(
      `node ${search.node} has no Python ${version}; put python${version} on its agent's PATH, run \`uv python install ${version}\` there, or name an image`,
      127,
    );
  }
}

/** Newest first. Read from uv's directories, since uv itself would hold up the launcher and might download one. */
function uvDirectories(version: string, { account }: Search): string[] {
  const { UV_PYTHON_INSTALL_DIR, XDG_DATA_HOME } = process.env;
  const roots = [
    account && join(account.home, ".local/share/uv/python"),
    UV_PYTHON_INSTALL_DIR ?? join(XDG_DATA_HOME ?? join(ownIdentity().home, ".local/share"), "uv/python"),
  ];
  return roots.flatMap((root) => {
    try {
      return (root ? readdirSync(root) : [])
        .filter((name) => name.startsWith(`cpython-${version}.`) && !name.includes("+"))
        .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
        .map((name) => `${root}/${name}/bin`);
    } catch {
      return [];
    }
  });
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

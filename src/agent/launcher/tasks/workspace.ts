import { join } from "node:path";
import { hostfileText, type Launch } from "../../../model/wire/launch.ts";
import { type Account, withRightsOf } from "../../os/accounts.ts";
import { checkDirectory, findProgram, type ProgramSearch } from "../processes/programs.ts";
import { writeWithMode } from "../processes/scratch.ts";
import type { Machine } from "./machine.ts";
import { PrivateTmp } from "./private-tmp.ts";
import { findPython, pathWithPython, writePythonCommands } from "./python.ts";

/** The directories and files that are made for one attempt, and the programs that it finds from there. */
export class Workspace {
  readonly directories: string[] = [];
  tmp: PrivateTmp | undefined;

  constructor(private readonly machine: Pick<Machine, "scratch" | "programs">) {}

  /** False if the node allows none. */
  openPrivateTmp(): boolean {
    this.tmp = PrivateTmp.open(() => this.makeDirectory(null));
    return this.tmp !== undefined;
  }

  makeDirectory(account: Account | null, fill?: (directory: string) => void): string {
    const directory = this.machine.scratch.create(account, fill, this.tmp?.home);
    this.directories.push(directory);
    return directory;
  }

  writeFile(name: "hostfile" | "script", text: string, account: Account | null): string {
    const mode = name === "script" ? 0o755 : 0o644;
    const directory = this.makeDirectory(account, (made) => writeWithMode(join(made, name), text, mode));
    return join(directory, name);
  }

  writeHostfile(launch: Launch, account: Account | null): string | null {
    const text = hostfileText(launch);
    return text === null ? null : this.writeFile("hostfile", text, account);
  }

  /** Returns the task's PATH. */
  providePython(version: string, search: ProgramSearch): string {
    const python = withRightsOf(search.account, () => findPython(version, search));
    const commands = this.makeDirectory(search.account, (directory) => writePythonCommands(directory, python, version));
    return pathWithPython(search.path, commands, python);
  }

  locate({ order }: Launch, name: string, search: ProgramSearch): string {
    // From here, a path may not lead where it does for the task.
    if (this.tmp && name.includes("/")) return name;
    const key = `${order.job}\0${search.cwd}\0${name}\0${search.path}`;
    let file = this.machine.programs.get(key);
    if (file === undefined) {
      file = withRightsOf(search.account, () => {
        checkDirectory(search);
        return findProgram(name, search);
      });
      this.machine.programs.set(key, file);
    }
    return file;
  }

  remove(kept: string[]): void {
    for (const directory of this.directories) if (!kept.includes(directory)) this.machine.scratch.remove(directory);
  }
}

import { existsSync } from "node:fs";
import { type Account, SYSTEM_PATH } from "../../os/accounts.ts";
import type { SpawnPlan } from "./spawner.ts";
import { Unstartable } from "./unstartable.ts";

export const SHELL = "/bin/sh";

const SHELL_VARIABLE = /^[A-Za-z_]\w*=/;
const JOIN_CGROUPS = 'while [ "$1" != -- ]; do echo 0 > "$1" || exit 126; shift; done; shift';

export function systemProgram(name: string): string | undefined {
  return SYSTEM_PATH.split(":")
    .map((directory) => `${directory}/${name}`)
    .find((file) => existsSync(file));
}

/**
 * Makes a program join cgroups and take another account and umask before it runs, which `posix_spawn` cannot do. Each
 * step replaces the one before, so there is still one process. A user's text travels only in arguments and variables,
 * never in a script, and the variables are disguised until the last step: root must not load a user's LD_PRELOAD.
 */
export function wrap(plan: SpawnPlan, joinFiles: string[], account: Account | null, umask?: string): SpawnPlan {
  const plain = plan.env.filter((entry) => SHELL_VARIABLE.test(entry));
  const disguises = plain.map((_, index) => `_berth${index}`);
  const restore = [
    ...(umask ? ['umask "$1" || exit 126; shift'] : []),
    'cd -P "$1" || exit 126; shift; unset OLDPWD',
    // `command` keeps a name that is read-only in this shell from ending it.
    `command export ${disguises.map((name) => `"$${name}"`).join(" ")} 2>/dev/null`,
    `unset ${disguises.join(" ")}`,
    'exec "$@"',
  ].join("; ");
  const last = [...(umask ? [umask] : []), plan.cwd, ...command(plan)];
  const joining = (then: string): string[] => [SHELL, "-c", `${JOIN_CGROUPS}; ${then}`, "berth", ...joinFiles, "--"];
  const argv = account
    ? [
        ...(joinFiles.length > 0 ? joining('exec "$@"') : []),
        ...become(account),
        SHELL,
        "-c",
        restore,
        "berth",
        ...last,
      ]
    : [...joining(restore), ...last];
  const env = plain.map((entry, index) => `${disguises[index]}=${entry}`);
  return { file: argv[0] as string, argv, env, cwd: "/", pipeOwner: account };
}

/** Gives a program a file as its input, and sends its errors where its output goes. There is still one process. */
export function redirect(plan: SpawnPlan, input = "/dev/null", mergesErrors = false): SpawnPlan {
  const script = `exec ${mergesErrors ? "2>&1 " : ""}<"$1"; shift; exec "$@"`;
  const env = plan.env.filter((entry) => SHELL_VARIABLE.test(entry));
  return { ...plan, file: SHELL, argv: [SHELL, "-c", script, "berth", input, ...command(plan)], env };
}

/** Shells drop variables with names like `BASH_FUNC_module%%`, so `env` sets those. */
function command({ file, argv, env }: SpawnPlan): string[] {
  const [name = file, ...args] = argv;
  const program = name.startsWith("-") ? file : name;
  const odd = env.filter((entry) => !SHELL_VARIABLE.test(entry));
  const envProgram = odd.length > 0 && !program.includes("=") ? systemProgram("env") : undefined;
  return envProgram ? [envProgram, "--", ...odd, program, ...args] : [program, ...args];
}

let setpriv: string | undefined;

export function become({ name, uid, gid, groups }: Account): string[] {
  setpriv ??= systemProgram("setpriv");
  if (!setpriv) throw new Unstartable(`running a task as ${name} needs setpriv: install util-linux on the node`);
  return [setpriv, `--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups.join(",")}`, "--"];
}

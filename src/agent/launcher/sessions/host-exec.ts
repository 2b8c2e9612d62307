import type { ExecRequest } from "../../../model/session-spec.ts";
import { withRightsOf } from "../../os/accounts.ts";
import { sendSignal } from "../../os/proc.ts";
import { checkDirectory, findProgram, type Search, spawnFailure } from "../processes/programs.ts";
import type { Spawned, Spawner, SpawnPlan } from "../processes/spawner.ts";
import type { GuestProcess } from "./exec-session.ts";
import type { Reader } from "./input-wait.ts";
import type { Stdio } from "./stdio.ts";

/** Where an attempt's own program was started, on the node itself. */
export interface Site {
  spawner: Spawner;
  search: Search;
  env: string[];
  /** If so, a path may not lead from here where it does for the task. */
  hasPrivateTmp: boolean;
  graceMs: number;
  /** Puts a program in the attempt's cgroup, account and private /tmp. */
  confine(plan: SpawnPlan): SpawnPlan;
}

export function startHostGuest(site: Site, request: ExecRequest, stdio: Stdio): GuestProcess {
  const plan = { ...stdio.connect(site.confine(planOf(site, request))), graceMs: site.graceMs };
  let spawned: Spawned | undefined;
  const gone = new Promise<number>((resolve, reject) => {
    spawned = site.spawner.spawn(plan, {
      output: () => undefined,
      gone: ({ exitCode }) => resolve(exitCode),
      failed: (code) => reject(spawnFailure(request.command[0] ?? "", code, site.search.node)),
    });
  });
  const tree = spawned?.tree;
  return {
    gone,
    tree,
    members: (isStranger) => spawned?.members?.(isStranger) ?? [],
    stop: (signal) => spawned?.signal(signal),
    warn: (signal) => spawned?.warn?.(signal) === true,
    send: (signal) => tree && !tree.gone && sendSignal(-tree.leader, signal),
  };
}

export function hostReader({ tree }: Spawned, stdio: Stdio | undefined): Reader | undefined {
  const input = stdio?.inputPipe;
  return input && tree && !tree.gone ? { pid: tree.leader, input } : undefined;
}

function planOf(site: Site, { command: argv, env: given, cwd = site.search.cwd }: ExecRequest): SpawnPlan {
  const search = { ...site.search, cwd, path: given?.PATH ?? site.search.path };
  const [name = ""] = argv;
  const locate = (): string => {
    checkDirectory(search);
    return findProgram(name, search);
  };
  const variables = { ...given, PWD: cwd };
  const env = [
    ...site.env.filter((entry) => !Object.hasOwn(variables, entry.slice(0, entry.indexOf("=")))),
    ...Object.entries(variables).map((entry) => entry.join("=")),
  ];
  return { file: site.hasPrivateTmp ? name : withRightsOf(search.account, locate), argv, env, cwd, pipeOwner: null };
}

import type { ExecRequest } from "../../../model/job/session-spec.ts";
import { withRightsOf } from "../../os/accounts.ts";
import { sendSignal } from "../../os/proc.ts";
import type { StdinReader } from "../processes/activity.ts";
import { checkDirectory, findProgram, type ProgramSearch, spawnFailure } from "../processes/programs.ts";
import type { Spawned, Spawner, SpawnPlan } from "../processes/spawner.ts";
import type { ExecProcess } from "./exec-session.ts";
import type { Stdio } from "./stdio.ts";

/** Where an attempt's own program was started, on the node itself. */
export interface HostContext {
  spawner: Spawner;
  search: ProgramSearch;
  env: string[];
  /** If so, a path may not lead from here where it does for the task. */
  hasPrivateTmp: boolean;
  graceMs: number;
  /** Puts a program in the attempt's cgroup, account and private /tmp. */
  confine(plan: SpawnPlan): SpawnPlan;
}

export function startHostExec(context: HostContext, request: ExecRequest, stdio: Stdio): ExecProcess {
  const plan = { ...stdio.connect(context.confine(planOf(context, request))), graceMs: context.graceMs };
  let spawned: Spawned | undefined;
  const gone = new Promise<number>((resolve, reject) => {
    spawned = context.spawner.spawn(plan, {
      output: () => undefined,
      gone: ({ exitCode }) => resolve(exitCode),
      failed: (code) => reject(spawnFailure(request.command[0] ?? "", code, context.search.node)),
    });
  });
  const tree = spawned?.tree;
  return {
    gone,
    tree,
    members: (isOtherUser) => spawned?.members?.(isOtherUser) ?? [],
    stop: (signal) => spawned?.signal(signal),
    warn: (signal) => spawned?.warn?.(signal) === true,
    send: (signal) => tree && !tree.gone && sendSignal(-tree.leader, signal),
  };
}

export function hostReader({ tree }: Spawned, stdio: Stdio | undefined): StdinReader | undefined {
  const input = stdio?.inputPipe;
  return input && tree && !tree.gone ? { pid: tree.leader, input } : undefined;
}

function planOf(context: HostContext, { command: argv, env: given, cwd = context.search.cwd }: ExecRequest): SpawnPlan {
  const search = { ...context.search, cwd, path: given?.PATH ?? context.search.path };
  const [name = ""] = argv;
  const locate = (): string => {
    checkDirectory(search);
    return findProgram(name, search);
  };
  const variables = { ...given, PWD: cwd };
  const env = [
    ...context.env.filter((entry) => !Object.hasOwn(variables, entry.slice(0, entry.indexOf("=")))),
    ...Object.entries(variables).map((entry) => entry.join("=")),
  ];
  return { file: context.hasPrivateTmp ? name : withRightsOf(search.account, locate), argv, env, cwd, pipeOwner: null };
}

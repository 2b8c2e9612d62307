import { hostname, userInfo } from "node:os";
import type { Berth } from "../../client/berth.ts";
import type { ClusterFacts, ReadContext, Submitter } from "../../formats/syntax/context.ts";
import { InputError } from "../../model/base/refusal.ts";
import { SPOOL_VARIABLE } from "../../model/job/slurm-names.ts";
import { parseToken } from "../../platform/network/tokens.ts";
import { ownVariables } from "../input/arguments.ts";

/** What a job may inherit: nothing of Berth's own, and no token under any name. */
export function inheritedVariables(): Record<string, string> {
  const inherited = Object.entries(ownVariables()).filter(
    ([name, value = ""]) => name !== "" && !name.startsWith("BERTH_") && !parseToken(value.trim()),
  );
  const env = Object.fromEntries(inherited) as Record<string, string>;
  // This job's directory goes with it, and anyone could then make another of that name.
  const spool = process.env[SPOOL_VARIABLE];
  if (spool && env.PATH)
    env.PATH = env.PATH.split(":")
      .filter((directory) => !directory.startsWith(spool))
      .join(":");
  return env;
}

/** The fields are found on demand. Only a batch script reads them, so no other file fails if one cannot be found. */
export function submitter({ cleanEnv = false } = {}): Submitter {
  let env: Record<string, string> | undefined;
  return {
    host: hostname(),
    get cwd(): string {
      try {
        return process.cwd();
      } catch {
        throw new InputError("the current directory no longer exists; move to another");
      }
    },
    get user(): string {
      return process.env.USER ?? userInfo().username;
    },
    get env(): Record<string, string> {
      env ??= cleanEnv ? {} : inheritedVariables();
      return env;
    },
  };
}

async function fetchClusterFacts(berth: Berth, jobName: string | undefined): Promise<ClusterFacts> {
  const [queues, nodes] = await Promise.all([berth.queues(), berth.nodes()]);
  const jobsOfSameName: number[] = [];
  if (jobName !== undefined) {
    const { name: user } = await berth.me();
    for await (const { id } of berth.allJobs({ user, name: jobName, live: true })) jobsOfSameName.push(id);
  }
  return { queues: queues.filter(({ parent }) => parent !== null).map(({ name }) => name), nodes, jobsOfSameName };
}

/** Reads without a cluster first, so that a faulty file needs none, and again only if the reader had a question for it. */
export async function readWithCluster<T>(
  read: (cluster: ReadContext["cluster"]) => T,
  open: () => Promise<Berth>,
): Promise<T> {
  const questions: (string | undefined)[] = [];
  const withoutCluster = read((jobName) => void questions.push(jobName));
  if (questions.length === 0) return withoutCluster;
  const facts = await fetchClusterFacts(await open(), questions.find(Boolean));
  return read(() => facts);
}

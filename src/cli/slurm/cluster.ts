import { existsSync } from "node:fs";
import { basename } from "node:path";
import { Berth } from "../../client/berth.ts";
import { InputError } from "../../model/base/refusal.ts";
import { SLURM_COMMANDS } from "../../model/job/slurm-names.ts";
import { parseToken } from "../../platform/network/tokens.ts";
import {
  type ClientOptions,
  configuredServer,
  connect,
  findToken,
  isInTask,
  type Login,
  originsOf,
  savedLogin,
} from "../connection/connect.ts";
import { requireNoOtherIntended } from "../local/choice.ts";
import { localPaths } from "../local/state.ts";

interface SharedCluster {
  server: string;
  /** Of its certificate, by which it is known under other URLs too. The installer may have had no token to show it. */
  fingerprint?: string;
}

/** The cluster that Slurm's commands were installed for. Everyone who can run them can read this. */
export type InstalledFor = SharedCluster | { localHome: string };

export interface SlurmOptions extends ClientOptions {
  installedFor?: InstalledFor;
}

/** The cluster that `berth` would use now. Nothing is started or asked. */
export async function currentCluster(options: ClientOptions): Promise<InstalledFor> {
  const login = savedLogin();
  const server = await configuredServer(options, login);
  if (server !== undefined) {
    const fingerprint = parseToken(findToken(server, login)?.trim() ?? "")?.fingerprint;
    return { server: originsOf(server).join(","), fingerprint };
  }
  const paths = localPaths();
  requireNoOtherIntended(paths);
  return { localHome: paths.home };
}

/** The caller's server and token for that cluster. A token of another cluster is never sent to it. */
async function loginTo(cluster: SharedCluster, options: ClientOptions): Promise<Login> {
  const saved = savedLogin();
  const named = await configuredServer(options, saved);
  const isIssuedBy = (token: string): boolean => parseToken(token.trim())?.fingerprint === cluster.fingerprint;
  const leadsThere = ({ server, token }: Login): boolean =>
    (cluster.fingerprint !== undefined && isIssuedBy(token)) ||
    originsOf(server).some((origin) => originsOf(cluster.server).includes(origin));

  const token = named === undefined ? process.env.BERTH_TOKEN : findToken(named, saved);
  if (token && named !== undefined && leadsThere({ server: named, token })) return { server: named, token };
  if (token && named === undefined && (cluster.fingerprint === undefined || isIssuedBy(token)))
    return { server: cluster.server, token };
  if (saved && leadsThere(saved)) return saved;
  throw new InputError(
    `this command was installed for the cluster at ${cluster.server}, and you are not logged in to it; ` +
      `run \`berth login ${cluster.server}\` with a token from its administrator`,
  );
}

/** As opposed to `berth slurm sbatch`. The files that Berth 0.1.0 installed show in no other way. */
function isRunFromFile(): boolean {
  return SLURM_COMMANDS.some((name) => name === basename(process.argv[1] ?? ""));
}

/** A command's file creates a local cluster only for the person who installed it for one. */
export async function connectSlurm({ installedFor, ...options }: SlurmOptions, start: boolean): Promise<Berth> {
  if (isInTask(options)) return connect(options);
  if (installedFor && "server" in installedFor) return new Berth(await loginTo(installedFor, options));
  const paths = localPaths();
  const mayCreate = installedFor ? installedFor.localHome === paths.home : !isRunFromFile();
  if (!mayCreate && !existsSync(paths.server) && (await configuredServer(options, savedLogin())) === undefined) {
    requireNoOtherIntended(paths);
    throw new InputError(
      "you are not logged in to a cluster; run `berth login URL`, or `berth up` for a local cluster of your own",
    );
  }
  return connect(options, { start });
}

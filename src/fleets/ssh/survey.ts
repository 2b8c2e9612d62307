import manifest from "../../../package.json" with { type: "json" };
import type { Route } from "./arguments.ts";
import { HostFailure } from "./failure.ts";
import { BASE } from "./layout.ts";
import { runScript } from "./session.ts";

/** What a host is, and what it has. */
export interface Survey {
  /** Berth's directory there. */
  base: string;
  /** In Node's words: `linux-x64`. */
  platform: string;
  /** A Node that runs there and is new enough. */
  node: string | undefined;
  releases: string[];
}

export const OLDEST_NODE = manifest.engines.node.replace(">=", "");

const ARCHITECTURES: Record<string, string> = { x86_64: "x64", aarch64: "arm64", armv7l: "arm", ppc64le: "ppc64" };

const SURVEY = `
base=$HOME/$1
say system "$(uname -s)"
say machine "$(uname -m)"
say base "$base"
for node in "$(command -v node)" "$base"/node-*/node; do
  if version=$("$node" --version 2>/dev/null </dev/null); then say node "$version $node"; fi
done
for release in "$base"/release-*; do say release "\${release##*/}"; done
`;

function isNewEnough(version: string): boolean {
  return /^v\d/.test(version) && version.localeCompare(`v${OLDEST_NODE}`, "en", { numeric: true }) >= 0;
}

export async function survey(route: Route): Promise<Survey> {
  const answers = await runScript(route, { text: SURVEY, args: [BASE] });
  const all = (key: string): string[] =>
    answers.filter((answer) => answer.startsWith(`${key} `)).map((answer) => answer.slice(key.length + 1));
  const [[system], [machine = ""], [base]] = [all("system"), all("machine"), all("base")];
  if (!base) throw new HostFailure("set-up-failed", "accepts the login, but does not let it run commands");
  if (system !== "Linux") throw new HostFailure("set-up-failed", `runs ${system}, and a fleet's hosts must run Linux`);
  const node = all("node").find(isNewEnough)?.replace(/^\S+ /, "");
  return { base, platform: `linux-${ARCHITECTURES[machine] ?? machine}`, node, releases: all("release") };
}

import manifest from "../../package.json" with { type: "json" };
import { type Shell, valuesOf } from "./login/session.ts";
import { HostFailure } from "./protocol/failure.ts";
import { BASE, type Identity, layoutOf, nameOf, SHARED_PROGRAMS, sudoMarker } from "./protocol/layout.ts";

/** What a host is, and what one of its accounts has. */
export interface HostFacts {
  /** Berth's directory there. */
  base: string;
  /** Where its releases and copies of Node go. */
  programs: string;
  /** In Node's words: `linux-x64`. */
  platform: string;
  /** A Node that runs there and is new enough. */
  node: string | undefined;
  /** Only root can run that Node, as with nvm's. */
  nodeIsRootsOwn: boolean;
  releases: string[];
  isRoot: boolean;
  /** The node's agent is installed under this account. */
  hasAgent: boolean;
  /** It has been installed under root's, through sudo. */
  hasSudoAgent: boolean;
}

export const OLDEST_NODE = manifest.engines.node.replace(">=", "");

const ARCHITECTURES: Record<string, string> = { x86_64: "x64", aarch64: "arm64", armv7l: "arm", ppc64le: "ppc64" };

const FACTS_SCRIPT = `
base=$HOME/$1 programs=$HOME/$1
if test "$(id -u)" = 0 && mkdir -p -m 755 "$2" 2>/dev/null && test -O "$2" && test -w "$2"; then
  programs=$2
  mkdir -p -m 700 "$base"
fi
say system "$(uname -s)"
say machine "$(uname -m)"
say uid "$(id -u)"
if test -f "$HOME/$3"; then say agent own; fi
if test -f "$4"; then say agent sudo; fi
say base "$base"
say programs "$programs"
for node in "$(command -v node)" "$programs"/node-*/node; do
  if version=$("$node" --version 2>/dev/null </dev/null); then say node "$version $node"; fi
done
for release in "$programs"/release-*; do say release "\${release##*/}"; done
`;

function isNewEnough(version: string): boolean {
  return /^v\d/.test(version) && version.localeCompare(`v${OLDEST_NODE}`, "en", { numeric: true }) >= 0;
}

export async function gatherFacts(shell: Shell, identity: Identity): Promise<HostFacts> {
  const args = [BASE, SHARED_PROGRAMS, layoutOf(BASE, identity).agent, sudoMarker(nameOf(identity))];
  const answers = await shell({ text: FACTS_SCRIPT, args });
  const all = (key: string): string[] => valuesOf(answers, key);
  const [[system], [machine = ""], [base], [programs]] = [all("system"), all("machine"), all("base"), all("programs")];
  if (!base || !programs) throw new HostFailure("set-up-failed", "accepts the login, but does not let it run commands");
  if (system !== "Linux") throw new HostFailure("set-up-failed", `runs ${system}, and a fleet's hosts must run Linux`);
  const nodes = all("node")
    .filter(isNewEnough)
    .map((answer) => answer.replace(/^\S+ /, ""));
  const isRootsOwn = (path: string): boolean => programs !== base && path.startsWith(base.slice(0, -BASE.length));
  const node = nodes.find((path) => !isRootsOwn(path)) ?? nodes[0];
  const platform = `linux-${ARCHITECTURES[machine] ?? machine}`;
  return {
    base,
    programs,
    platform,
    node,
    nodeIsRootsOwn: nodes.length > 0 && nodes.every(isRootsOwn),
    releases: all("release"),
    isRoot: all("uid").includes("0"),
    hasAgent: all("agent").includes("own"),
    hasSudoAgent: all("agent").includes("sudo"),
  };
}

import { join, quote } from "shlex";
import { EXIT_DISMISSED } from "../../model/wire/protocol.ts";
import type { Identity, Layout } from "../protocol/layout.ts";

/** The scripts in an agent's directory. Each is run as `sh PATH`, so that a home mounted noexec does not stop it. */

const HEADER = "# Written by `berth apply`, which will overwrite any change.";

/** Runs the agent. It holds all of its settings, so two that are equal need no restart. */
export function agentScript(layout: Layout, berth: string[], flags: string[], env: Record<string, string>): string {
  const exports = Object.entries(env).map(([name, value]) => `export ${quote(`${name}=${value}`)}\n`);
  const marker = quote(layout.oldLauncher);
  return `${HEADER}
${exports.sort().join("")}
if test -f ${marker} && ${join([...berth, "retire", layout.data])}; then /bin/rm -f ${marker}; fi
exec ${join([...berth, "agent", ...flags])}
`;
}

export function removeScript({ base }: Layout, berth: string[], { node, cluster }: Identity): string {
  return `${HEADER}
# Kills this node's tasks, stops its agent for good, and deletes this directory.
exec ${join([...berth, "remove", "--", base, node, cluster])}
`;
}

/**
 * Starts the agent again whenever it ends, unless its fleet has dismissed it. It runs under systemd too, and stays
 * through upgrades: before version 254, systemd cannot restart a unit whose cgroup the launcher has divided.
 */
export function superviseScript(layout: Layout): string {
  return `${HEADER}
cd ${quote(layout.directory)} || exit
echo $$ >supervise.pid
if test "\${1-}" = systemd && test -f /sys/fs/cgroup/cgroup.controllers; then
  # The launcher can divide the unit's cgroup only if no other process is at its top.
  leaf=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/berth-agent
  mkdir -p "$leaf" && echo $$ >"$leaf/cgroup.procs"
fi
trap 'kill "$!"; exit 0' TERM INT
while test -f agent; do
  find agent.log -size +20000 -exec mv agent.log agent.log.old ';' 2>/dev/null
  sh ${quote(layout.agent)} >>agent.log 2>&1 &
  echo $! >agent.pid
  wait $!
  case $? in
    0) ;;
    ${EXIT_DISMISSED}) sh ./remove >>agent.log 2>&1 || sleep 2 ;;
    *) sleep 2 ;;
  esac
done
exit 0
`;
}

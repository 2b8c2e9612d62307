import { IS_ROOT } from "../../os/accounts.ts";
import { readProc, withDescendants } from "../../os/proc.ts";
import { warnListeners } from "../processes/warning.ts";
import type { Runtime } from "./runtime.ts";

/**
 * A runtime signals only a container's first process, so the listeners are signalled from outside. That takes an engine
 * on this machine, and the right to: which root has, and rootless podman's owner. False if nothing has heard it yet.
 */
export async function warnContainer(runtime: Runtime, name: string, signal: string): Promise<boolean> {
  const [first = "", id = ""] = (await runtime.inspect(name, "{{.State.Pid}} {{.Id}}")).split(" ");
  if (!(Number(first) > 0)) return false;
  const isInReach = runtime.name === "podman" || (IS_ROOT && id !== "" && readProc(`${first}/cgroup`).includes(id));
  if (!isInReach) return (await runtime.call(["kill", `--signal=${signal}`, name])).exitCode === 0;
  // An init would pass the signal on to its child, listening or not.
  return warnListeners(withDescendants([Number(first)]).slice(runtime.hasInit ? 1 : 0), signal).length > 0;
}

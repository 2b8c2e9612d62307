import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { SHARED_PROGRAMS } from "../../../src/ssh/protocol/layout.ts";

/** ssh takes the home from the account, whatever HOME says. */
const REAL_HOME = realpathSync(userInfo().homedir);

/** Between them: systemd's and nscd's sockets, crontabs, lingering accounts and cgroups. `/run` must come first. */
const EMPTIED = ["/run", "/var/spool", "/var/lib/systemd", "/sys/fs/cgroup"].filter(existsSync);

/** What the tests themselves run from, where that is within the real home. */
const KEPT = [fileURLToPath(new URL("../../..", import.meta.url)), dirname(process.execPath), tmpdir()]
  .map((path) => relative(REAL_HOME, realpathSync(path)))
  .filter((path) => path !== "" && !path.startsWith(".."));

/**
 * Only whole directories are covered, and by copies with no link back. A mount on one file is undone when that file is
 * replaced outside, as /etc/passwd is whenever a package adds an account.
 */
const ISOLATE = `
own=$1 home=$2
shift 2
ip link set lo up
for directory in ${EMPTIED.join(" ")}; do mount -n -t tmpfs -o mode=755 none "$directory"; done
mkdir -p /run/etc/systemd /run/home
mkdir -m 755 /run/opt
for tool in /opt/*/; do
  if test -d "$tool" && test "$tool" != ${SHARED_PROGRAMS}/; then mkdir "/run$tool" && mount -n --bind "$tool" "/run$tool"; fi
done
mount -n --rbind /run/opt /opt
for name in ld.so.cache protocols services; do if test -e "/etc/$name"; then cp -L "/etc/$name" /run/etc; fi; done
if test -d /etc/alternatives; then cp -PR /etc/alternatives /run/etc; fi
cp "$own"/* /run/etc
for kept; do mkdir -p "/run/home/$kept" && mount -n --bind "$home/$kept" "/run/home/$kept"; done
mount -n --rbind /run/home "$home"
mount -n --bind /run/etc /etc
echo isolated
exec cat`;

/** Looks from outside, through /proc, so that nothing has to run in namespaces that may be faulty. */
function leaks(pid: number | undefined, ownEtc: string): string[] {
  const inside = (path: string): string => join(`/proc/${pid}/root`, path);
  const shared = ["/etc", "/opt", REAL_HOME, ...EMPTIED].filter(
    (path) => statSync(inside(path)).dev === statSync(path).dev,
  );
  const visible = [join(REAL_HOME, ".ssh"), "/etc/ssh"].filter((path) => existsSync(inside(path)));
  const ownAccounts = readFileSync(inside("/etc/passwd")).equals(readFileSync(join(ownEtc, "passwd")));
  const ownNetwork = statSync(`/proc/${pid}/ns/net`).ino !== statSync("/proc/self/ns/net").ino;
  return [...shared, ...visible, ...(ownAccounts ? [] : ["accounts"]), ...(ownNetwork ? [] : ["network"])];
}

/**
 * Starts a process that holds new network and mount namespaces until it is killed or its input ends. Their /etc has
 * the files of `ownEtc`. Rejects unless this machine's configuration, home and network are out of their sight.
 */
export async function holdNamespaces(ownEtc: string): Promise<ChildProcess> {
  const command = ["sh", "-ec", ISOLATE, "sh", ownEtc, REAL_HOME, ...KEPT];
  const holder = spawn("unshare", ["--net", "--mount", "--propagation", "private", ...command], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  try {
    const [said] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
    if (String(said) !== "isolated\n") throw new Error("the namespaces could not be made");
    const found = leaks(holder.pid, ownEtc);
    if (found.length > 0) throw new Error(`the namespaces still have this machine's ${found.join(", ")}`);
    return holder;
  } catch (error) {
    holder.kill("SIGKILL");
    throw error;
  }
}

import { type Shell, sourceOf, valuesOf } from "./login/session.ts";
import { HostFailure } from "./protocol/failure.ts";
import type { Sudoer } from "./protocol/installation.ts";

/** It never asks for a password, and gives root its own home. */
const SUDO = "sudo -n -H -- /bin/sh -c";

/** The login's paths are left out: root's agent should not depend on what another account can change. */
const PASSED = "SSH_CONNECTION|CUDA_VISIBLE_DEVICES|NODE_EXTRA_CA_CERTS|BERTH_AGENT_[A-Z_]+";

const PROBE = `
cd /
command -v sudo >/dev/null || { say refusal "sudo is not installed there"; exit; }
said=$(LC_ALL=C ${SUDO} 'test "$(id -u)" = 0' 2>&1 </dev/null) || {
  say refusal "$(printf %s "\${said:-sudo does not give it root}" | tr '\\n' ' ')"
  exit
}
mkdir -p -m 700 "$1" 2>/dev/null || true
env | grep -E '^(${PASSED})=' | while IFS= read -r variable; do say variable "$variable"; done
`;

/** Root may have no rights in a home on NFS, so it starts elsewhere. */
const AS_ROOT = `
cd /
exec ${SUDO} "$1"
`;

/** Runs the login's scripts as root. sudo logs them, but not their input, which is where tokens travel. */
export function rootShell(login: Shell): Shell {
  return (script, input) => login({ text: AS_ROOT, args: [sourceOf(script)] }, input);
}

/** Fails, with the host unchanged, unless the login may become root. `purpose` completes "needs sudo". */
export async function requireSudo(login: Shell, base: string, purpose: string): Promise<Sudoer> {
  const answers = await login({ text: PROBE, args: [base] });
  const [refusal] = valuesOf(answers, "refusal");
  if (refusal !== undefined) {
    const advice = "The login must be able to run any command as root without a password (NOPASSWD in sudoers).";
    throw new HostFailure("sudo-refused", `needs sudo ${purpose}, and was left as it is: ${refusal}. ${advice}`);
  }
  const pairs = valuesOf(answers, "variable").map((pair) => pair.split(/=(.*)/s, 2));
  return { base, variables: Object.fromEntries(pairs) };
}

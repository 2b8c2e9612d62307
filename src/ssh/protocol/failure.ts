export type FailureKind =
  /** No SSH connection could be made. */
  | "unreachable"
  | "login-refused"
  | "host-key-changed"
  /** The login worked, but the host's agent could reach no server. */
  | "server-unreachable"
  | "sudo-refused"
  /** The host has an agent of another cluster. */
  | "other-cluster"
  | "set-up-failed";

/** Why one host could not be set up. The message follows the host's name: "n1 refuses the login". */
export class HostFailure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}

/** What ssh exits with when the fault is its own and not the remote command's. */
const SSH_FAILED = 255;
const QUOTED_LINES = 3;

const NOISE = /^(Warning: Permanently added|kex_exchange_identification|Connection closed by UNKNOWN|$)/;
const CHANGED_KEY = /host key for (\S+) has changed/i;
const REFUSED = /Permission denied \(|Too many authentication failures/;

/** Explains an ssh that ended with `code`, from what it wrote to stderr. */
export function explain(code: number | null, stderr: string): HostFailure {
  const lines = stderr.split(/\r?\n/).filter((line) => !NOISE.test(line));
  const said = lines.slice(-QUOTED_LINES).join("; ") || "no reason was given";
  if (code !== SSH_FAILED) return new HostFailure("set-up-failed", `could not be set up: ${said}`);

  const changed = CHANGED_KEY.exec(stderr)?.[1];
  if (changed) {
    const advice = `if that is expected, forget the old one with \`ssh-keygen -R '${changed}'\``;
    return new HostFailure("host-key-changed", `was refused: the host key of ${changed} has changed; ${advice}`);
  }
  if (REFUSED.test(stderr)) {
    const advice = "Check the user and the key; a key with a passphrase must be in ssh-agent.";
    return new HostFailure("login-refused", `refuses the login: ${said.replace(/\.$/, "")}. ${advice}`);
  }
  return new HostFailure("unreachable", `cannot be reached over SSH: ${said}`);
}

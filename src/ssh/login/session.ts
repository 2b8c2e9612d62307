import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { join } from "shlex";
import { explain, HostFailure } from "../protocol/failure.ts";
import { type Route, sshArguments } from "./arguments.ts";

/** A script for the host's `sh`, and its arguments, which stay data. It answers by calling `say`. */
export interface Script {
  text: string;
  args: string[];
}

export interface SshOptions {
  /** More arguments for ssh. */
  ssh?: string[];
  env?: NodeJS.ProcessEnv;
  onAnswer(answer: string): void;
}

/** Tells a script's answers from whatever the login's profile prints. */
const ANSWER = "berth-answer ";

const KEPT_STDERR_CHARACTERS = 8192;

/** The text that `sh` is given. */
export function sourceOf({ text, args }: Script): string {
  return `set -eu\nsay() { printf '\\n${ANSWER}%s\\n' "$*"; }\nset -- ${join(args)}\n${text}`;
}

function firstLine(script: Script): string {
  return `${sourceOf(script).replaceAll("\\", "\\\\").replaceAll("\n", "\\n")}\n`;
}

/** One login, running one script. */
export class SshSession {
  /** Gives the failure, if there was one. */
  readonly ended: Promise<HostFailure | undefined>;
  private readonly child: ChildProcessWithoutNullStreams;

  constructor(route: Route, script: Script, { ssh, env, onAnswer }: SshOptions) {
    // ssh gives a ProxyCommand to $SHELL, and ours is quoted for sh.
    this.child = spawn("ssh", sshArguments(route, ssh), { env: { ...process.env, ...env, SHELL: "/bin/sh" } });
    let stderr = "";
    this.child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-KEPT_STDERR_CHARACTERS);
    });
    createInterface({ input: this.child.stdout }).on("line", (line) => {
      if (line.startsWith(ANSWER)) onAnswer(line.slice(ANSWER.length));
    });
    // If ssh ends early, its exit says why.
    this.child.stdin.on("error", () => {}).write(firstLine(script));
    this.ended = new Promise((resolve) => {
      this.child.on("error", ({ message }) => {
        resolve(new HostFailure("unreachable", `cannot be reached without OpenSSH's client, ssh (${message})`));
      });
      this.child.on("close", (code) => resolve(code === 0 ? undefined : explain(code, stderr)));
    });
  }

  get input(): NodeJS.WritableStream {
    return this.child.stdin;
  }

  close(): Promise<unknown> {
    this.child.kill();
    return this.ended;
  }
}

/** Runs a script to its end under one account of a host, and gives its answers. */
export type Shell = (script: Script, input?: string | Uint8Array) => Promise<string[]>;

export function loginShell(route: Route): Shell {
  return async (script, input = "") => {
    const answers: string[] = [];
    const onAnswer = (answer: string): void => void answers.push(answer);
    const session = new SshSession(route, script, { ssh: ["-o", "ClearAllForwardings=yes"], onAnswer });
    session.input.end(input);
    const failure = await session.ended;
    if (failure) throw failure;
    return answers;
  };
}

/** What follows `key` in each answer that begins with it. */
export function valuesOf(answers: string[], key: string): string[] {
  return answers.filter((answer) => answer.startsWith(`${key} `)).map((answer) => answer.slice(key.length + 1));
}

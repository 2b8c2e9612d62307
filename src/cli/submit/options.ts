import { type Command, InvalidArgumentError, Option } from "commander";
import { HOST_LIKE_NAME, IMAGE_NAME, LIMITS } from "../../model/base/limits.ts";
import type { JobSpec, Needs } from "../../model/job/spec.ts";
import type { ClientOptions } from "../connection/connect.ts";
import { ownVariables } from "../input/arguments.ts";
import { assignment, cpuCount, integer, list, matching, size, time } from "../input/flags.ts";
import { addPolicyFlags } from "./policy-flags.ts";
import { addSweepOptions, type SweepOptions } from "./sweep-flags.ts";

/** Where a file's jobs run, and with what. `apply` and `check` take these too. */
export interface FileJobOptions {
  fleet?: string[];
  image?: string;
  containers?: boolean;
  ignore?: boolean;
  param?: Record<string, string>;
}

/** The flags that have the name and the type of a job's field. */
type FieldFlags = Pick<JobSpec, "name" | "queue" | "app" | "priority" | "reservation" | "verify" | "verifyShare"> &
  Pick<JobSpec, "cpus" | "memory" | "on" | "exclusive" | "nodes" | "env" | "cwd" | "output">;

export interface JobOptions extends ClientOptions, FileJobOptions, SweepOptions, FieldFlags {
  file?: string;
  tag?: Record<string, string>;
  gpus?: Pick<Needs, "gpus" | "gpuModels">;
  resource?: Record<string, number>;
  after?: string[];
  afterAny?: string[];
  start?: string;
  cleanEnv?: boolean;
  scratch?: boolean;
  upload?: string[];
  download?: string[];
}

export function addFileJobOptions(command: Command): Command {
  return command
    .option("--param <name=value>", "set a workflow's parameter", assignment)
    .option("--fleet <names>", "only on nodes of these fleets", fleets)
    .option("--no-ignore", "also upload .git, and what .gitignore and .dstackignore name")
    .option("--image <image>", "run in a container of this image", image)
    .addOption(
      new Option("--no-containers", "run a file's commands on the node, whatever image it names").conflicts("image"),
    );
}

export function addJobOptions(command: Command): Command {
  command
    .usage("[options] -- COMMAND... | -f FILE")
    .argument("[command...]", "a program and its arguments, run without a shell")
    .passThroughOptions()
    .option("-f, --file <file>", "take the job from a file (- is standard input); flags override it")
    .option("--name <name>", "default: the program's name")
    .option("--queue <queue>", "default: as the placement rules say")
    .option("--app <id>", "the application that it belongs to")
    .option("--tag <name=value>", "an input to the placement rules", assignment)
    .option("--priority <n>", "higher goes first among your own jobs (default: 0)", integer(-(2 ** 31)))
    .option("--reservation <name>", "run in that reservation")

    .optionsGroup("What each task needs:")
    .option("--cpus <n>", "may be a fraction (default: 1)", cpuCount)
    .option("--memory <size>", "a hard limit, such as 512M or 4G", size)
    .option("--gpus <[model:]n>", "such as 2 or A100:2", gpus)
    .option("--resource <name=n>", "a count that agents declare, such as licence=1", resource)
    .option("--on <label=value>", "only nodes with this label", assignment)
    .option("--exclusive", "a whole node");

  addSweepOptions(command)
    .option("--nodes <n>", "a gang: this many tasks on as many nodes, all at once", integer(1, LIMITS.nodesPerGang))

    .optionsGroup("When it starts and stops:");
  addPolicyFlags(command, false)
    .option("--after <id>", "once that job has succeeded", jobRefs)
    .option("--after-any <id>", "once that job has ended", jobRefs)
    .option("--start <time>", 'not before "2027-01-05 09:00" or +2m', time)

    .optionsGroup("Files and results:")
    .option("--upload <path[:to]>", "send a file or directory to each task, which gets a scratch directory", paths)
    .option("--download <path>", "keep a file or directory that a task leaves; run brings it back", paths)
    .option("--verify <n>", "accept a result when this many nodes agree", integer(2, LIMITS.copies))
    .option("--verify-share <s>", "check only this share of the tasks, such as 0.1", share)

    .optionsGroup("Surroundings:")
    .option("--env <name[=value]>", "set a variable, or pass on one of yours", variable)
    .option("--clean-env", "leave your environment behind")
    .option("--cwd <dir>", "default: this directory")
    .addOption(new Option("--scratch", "run in a fresh directory").conflicts("cwd"))
    .option("--output <pattern>", "also write the output to this file on the node: %j is the job, %a the task");
  return addFileJobOptions(command);
}

function fleets(text: string, earlier: string[] = []): string[] {
  const names = list(text);
  if (names.length > 0 && names.every((name) => HOST_LIKE_NAME.test(name))) return [...earlier, ...names];
  throw new InvalidArgumentError("A fleet's name is lower-case letters, digits and '-'.");
}

function paths(text: string, earlier: string[] = []): string[] {
  if (text === "") throw new InvalidArgumentError("Name a file or a directory.");
  return [...earlier, text];
}

function share(text: string): number {
  if (/^[\d.]+$/.test(text) && Number(text) > 0 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError("Give a share above 0 and up to 1, such as 0.1.");
}

const image = matching(IMAGE_NAME, "Give an image's name, such as python:3.12.");

function gpus(text: string): Pick<Needs, "gpus" | "gpuModels"> {
  const [, models, count] = /^(?:([^:,]+(?:,[^:,]+)*):)?(\d{1,9})$/.exec(text) ?? [];
  if (count === undefined)
    throw new InvalidArgumentError("Write a count, or models and a count: 2, A100:2, A100,H100:2.");
  return models === undefined ? { gpus: Number(count) } : { gpus: Number(count), gpuModels: models.split(",") };
}

function resource(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, count] = /^([^=]+)=(\d{1,9})$/.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Write it as NAME=COUNT, such as licence=2.");
  return { ...earlier, [name]: Number(count) };
}

/** A name may hold a comma, so only a list of ids is split. */
function jobRefs(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...(/^\d+(,\d+)+$/.test(text) ? text.split(",") : [text])];
}

function variable(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  if (text.includes("=")) return assignment(text, earlier);
  const value = ownVariables()[text];
  if (typeof value !== "string") throw new InvalidArgumentError("No such variable is set here; write NAME=VALUE.");
  return { ...earlier, [text]: value };
}

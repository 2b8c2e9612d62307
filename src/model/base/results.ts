import { formatSize } from "./quantities.ts";

/** What an attempt made and the store does not have: see docs/user/results.md. */

/** `output` is the file that `--output` names. `all` stands for whatever a lost node has not reported. */
export const RESULT_PARTS = ["stdout", "stderr", "file", "output", "all"] as const;

/**
 * `uploading`: its node is sending it, or trying to. `unreachable`: its node is lost, and sends it if it returns.
 * `left`: it is on its node, which tries again when someone asks. `lost`: it is gone. `dropped`: a stretch of a stream
 * was not kept.
 */
export const MISSING_STATES = ["uploading", "unreachable", "left", "lost", "dropped"] as const;

/** One of an attempt's results. Only a file has a name, which is that of its download. */
export interface ResultPart {
  part: (typeof RESULT_PARTS)[number];
  name?: string;
}

export interface Missing extends ResultPart {
  state: (typeof MISSING_STATES)[number];
  /** Absent while nothing has gone wrong. */
  cause?: string;
  bytes?: number;
  /** Where it lies on its node. */
  path?: string;
  /** Where a dropped stretch begins, counted in all that the task wrote to that stream. */
  at?: number;
}

/** A stretch of a stream that was not kept. Stored output is what the task wrote with its gaps cut out. */
export interface Gap {
  at: number;
  /** 0 if nobody knows how many. */
  bytes: number;
  cause: string;
}

/** After so many, the last gap takes the rest of its stream. */
export const MOST_GAPS = 100;

/** Why a step failed whose program did not. */
export const INCOMPLETE = "its results could not be kept whole";

export function isSamePart(a: ResultPart, b: ResultPart): boolean {
  return a.part === b.part && a.name === b.name;
}

export function isOnNode({ state }: Missing): boolean {
  return state === "uploading" || state === "unreachable" || state === "left";
}

export function isUploading({ state }: Missing): boolean {
  return state === "uploading";
}

/** Whether its node is sending any of an attempt's results. */
export function isBeingUploaded({ missing }: { missing?: Missing[] }): boolean {
  return missing?.some(isUploading) ?? false;
}

/** In order. */
export function gapsOf(missing: Missing[] | undefined, part: ResultPart["part"]): Gap[] {
  return (missing ?? []).filter((each) => each.part === part && each.state === "dropped") as Gap[];
}

function subjectOf({ part, name }: ResultPart): string {
  if (part === "file") return JSON.stringify(name);
  return { stdout: "stdout", stderr: "stderr", output: "the output file", all: "what it wrote" }[part];
}

export function describeMissing(missing: Missing, node: string): string {
  const { state, cause, bytes = 0, path, at } = missing;
  const subject = subjectOf(missing);
  const where = `on node ${node}${path ? ` at ${JSON.stringify(path)}` : ""}`;
  const because = cause ? `: ${cause}` : "";
  switch (state) {
    case "uploading":
      return cause ? `${subject} waits ${where}${because}` : `${subject} is on its way from node ${node}`;
    case "unreachable":
      return `${subject} is ${where}, which was lost; it comes if the node returns`;
    case "left":
      return `${subject} could not be kept whole, and stays ${where}${because}`;
    case "lost":
      return missing.part === "output"
        ? `${subject} ${JSON.stringify(path)} is incomplete${because}`
        : `${subject} was lost${because}`;
    case "dropped":
      if (bytes === 0) return `${subject} was not kept ${at ? `after its first ${at} bytes` : "whole"}${because}`;
      return `${formatSize(bytes)} of ${subject}, after its first ${at} bytes, was not kept${because}`;
  }
}

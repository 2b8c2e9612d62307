import { useEffect, useState } from "react";
import type { FollowFrame } from "../../src/model/wire/api.ts";
import { withQuery } from "../state/router.tsx";
import { isOutage, open, sleep } from "./request.ts";
import { type Piece, Transcript } from "./transcript.ts";

const RESUME_MS = 1_000;
const SHOW_EVERY_MS = 100;

/** The server says something every four seconds. */
const SILENCE_MS = 12_000;

export interface Output {
  pieces: Piece[];
  /** Its beginning has been dropped. */
  cut: boolean;
  ended: boolean;
}

/** One connection's frames. A hidden tab gives its connection up. */
async function* frames(path: string, signal: AbortSignal): AsyncGenerator<FollowFrame> {
  const cut = new AbortController();
  const both = AbortSignal.any([signal, cut.signal]);
  document.addEventListener("visibilitychange", () => cut.abort(), { signal: both });
  let silence = setTimeout(() => cut.abort(), SILENCE_MS);
  try {
    const { body } = await open(path, { signal: both });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const chunk = (await reader?.read().catch(() => undefined))?.value;
      if (chunk === undefined) return;
      clearTimeout(silence);
      silence = setTimeout(() => cut.abort(), SILENCE_MS);
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() as string;
      for (const line of lines) if (line) yield JSON.parse(line);
    }
  } finally {
    clearTimeout(silence);
    cut.abort();
  }
}

/** Goes on from its cursor after each break, until the job or the task has ended. */
async function follow(job: number, task: number | undefined, into: Transcript, signal: AbortSignal): Promise<void> {
  for (let cursor: string | undefined; !signal.aborted; await sleep(RESUME_MS)) {
    if (document.hidden) continue;
    try {
      for await (const frame of frames(withQuery(`/jobs/${job}/follow`, { output: true, task, cursor }), signal)) {
        if ("cursor" in frame) cursor = frame.cursor;
        if (frame.type === "output") into.add(frame);
        if (frame.type === "warning") into.note(frame.message);
        if (frame.type === "error" && frame.error.code !== "unavailable") throw new Error(frame.error.message);
        if (frame.type === "end") return;
      }
    } catch (error) {
      if (!isOutage(error)) return into.note((error as Error).message);
    }
  }
}

export function useOutput(job: number, task: number | undefined, labelled: boolean): Output {
  const [output, setOutput] = useState<Output>({ pieces: [], cut: false, ended: false });
  useEffect(() => {
    const stop = new AbortController();
    let ended = false;
    let due = false;
    const showSoon = (): void => {
      if (due) return;
      due = true;
      setTimeout(() => {
        due = false;
        if (!stop.signal.aborted) setOutput({ pieces: [...transcript.pieces], cut: transcript.cut, ended });
      }, SHOW_EVERY_MS);
    };
    const transcript = new Transcript(labelled, showSoon);
    void follow(job, task, transcript, stop.signal).then(() => {
      ended = true;
      showSoon();
    });
    return () => stop.abort();
  }, [job, task, labelled]);
  return output;
}

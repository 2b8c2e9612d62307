import type { Clock, Log } from "../../../model/base/host.ts";
import type { AttemptId } from "../../../model/base/ids.ts";
import type { Launch } from "../../../model/wire/launch.ts";
import type { ExitReport } from "../../../model/wire/protocol.ts";
import type { CapturedStreams, ExpectedFiles, JournalRecord, StagedOutFiles } from "../../ipc/messages.ts";
import type { TimeShares } from "./time-shares.ts";

/** What a launcher needs from its machine. No method calls back before it has returned. */
export interface LauncherHost {
  clock: Clock;
  log: Log;
  journal: Journal;
  processes: Processes;
  time: TimeShares;
  /** How many descriptors all running tasks together may take. */
  taskDescriptors: number;
  /** Ends the launcher's process. */
  exit(): void;
}

/** Outlives the launcher. It is never synced, so a crash of the machine may cut it short. */
export interface Journal {
  read(): JournalRecord[];
  /** False if the record could not be written. Nothing is then appended until a `rewrite` has succeeded. */
  append(record: JournalRecord): boolean;
  /** Replaces the whole journal, or changes nothing and returns false. */
  rewrite(records: JournalRecord[]): boolean;
}

export interface Processes {
  readonly enforcesMemory: boolean;
  /** Kills every process that earlier launchers left, and calls `gone` when none remains. */
  killLeftovers(gone: () => void): void;
  /** The output of an attempt whose launcher died under it. */
  salvage(attempt: AttemptId): CapturedStreams;
  start(launch: Launch, watcher: ProcessWatcher): Running;
  /** A reader wants all of that attempt's output. */
  awaited(attempt: AttemptId): void;
  /** Kills the process that a client's session leads to, with no grace. */
  killSession(attempt: AttemptId, sessionId: string): void;
  /** A server has just answered, so that a reader could have been heard from. */
  inContact(): void;
  /** Deletes the files of an attempt that has ended. */
  discard(attempt: AttemptId): void;
  /** Called once, after recovery, with the ended attempts that remain. The files of all others may go. */
  retain(exits: ({ attempt: AttemptId } & CapturedStreams & StagedOutFiles)[]): void;
}

export interface ProcessWatcher {
  /** Its program is about to start, and will leave its downloads there. */
  expects(files: ExpectedFiles): void;
  /** Its program has ended, and stage-out is about to begin. Until then, all of its files are in place. */
  exited(end: ProcessEnd): void;
  /** Called once, when the attempt's whole tree is gone, or if it could not be started. */
  ended(end: ProcessEnd): void;
}

export type StopSignal = "SIGTERM" | "SIGKILL";

export interface Running {
  /** Signals the whole tree. False if the program had already ended by itself. */
  signal(signal: StopSignal): boolean;
  /** Signals the processes that listen for it. False if none does. Absent where there is no program to listen. */
  warn?(signal: string): boolean;
  /** While it is paused, output stays with the kernel, and the program comes to wait. */
  setPaused?(paused: boolean): void;
}

export interface ProcessEnd extends CapturedStreams, StagedOutFiles {
  ending: "exited" | "memory" | "unstartable";
  exitCode: number | null;
  message: string | null;
  cpuMs: number | null;
  peakMemoryBytes: number | null;
  harvest?: ExitReport["outputs"];
}

import { randomBytes } from "node:crypto";
import { createServer, type Socket } from "node:net";
import { descriptorLimits } from "../../model/base/descriptors.ts";
import { LIMITS } from "../../model/base/limits.ts";
import { systemClock } from "../../platform/clock.ts";
import { limiterWithReserve } from "../../platform/fairness/fair-limiter.ts";
import { createLog } from "../../platform/log.ts";
import { makeDirectorySync } from "../../platform/os/directories.ts";
import { tryLock } from "../../platform/os/lock.ts";
import { openFilesLimit } from "../../platform/os/open-files.ts";
import { DataDirectory } from "../ipc/data-directory.ts";
import { MOVER_FLAG, READER_FLAG } from "../ipc/file-messages.ts";
import { jsonLink, listenLocally, readFirstLine, readJsonLines } from "../ipc/json-lines.ts";
import type { AttemptPort, FromLauncher, SessionHeader, ToLauncher } from "../ipc/messages.ts";
import { closeInheritedFiles } from "../os/proc.ts";
import { Containers } from "./containers/containers.ts";
import { Launcher } from "./control/launcher.ts";
import { TimeShares } from "./control/time-shares.ts";
import { JournalFile } from "./journal-file.ts";
import { Captures } from "./output/captures.ts";
import { freeBytesAt, localDisk } from "./output/disk.ts";
import { serveOutline, serveOutput } from "./output/serve.ts";
import { SharedDisk } from "./output/shared-disk.ts";
import { OutputTurns } from "./output/turns.ts";
import { NodeSpawner } from "./processes/node-spawner.ts";
import { PosixSpawner } from "./processes/posix-spawner.ts";
import { Syscalls } from "./processes/syscalls.ts";
import { BundleStore } from "./staging/bundle-store.ts";
import { ApiRelay } from "./tasks/api-relay.ts";
import { LocalProcesses } from "./tasks/local-processes.ts";

/** The launcher's process. An agent starts it as `node launcher.js DATA_DIR`. The same program also moves tasks' files. */

function listen(path: string, serve: (socket: Socket) => void): void {
  listenLocally(createServer(serve), path);
}

function runLauncher(data: DataDirectory): void {
  const log = createLog();
  const limits = descriptorLimits(openFilesLimit());
  const nodeKey = data.nodeKey();
  const syscalls = process.env.BERTH_AGENT_SPAWNER === "child_process" ? undefined : Syscalls.load();
  const spawner = syscalls ? new PosixSpawner(syscalls, nodeKey) : new NodeSpawner(nodeKey);
  makeDirectorySync(data.output, 0o700);
  const disk = new SharedDisk(localDisk, () => freeBytesAt(data.output));
  const spooling = { disk: disk.of(""), clock: systemClock };
  const captures = new Captures(spooling, data.output, LIMITS.outputBytesPerAttempt, (user) => disk.of(user));
  const apiRelay = new ApiRelay(data.socket("calls"), limits.calls);
  const time = new TimeShares(systemClock);
  const turns = new OutputTurns(time);
  const processes = new LocalProcesses(nodeKey, captures, time, {
    spawner,
    containers: new Containers(data, spawner, log),
    bundles: new BundleStore(data),
    apiRelay,
    execs: limiterWithReserve(limits.sessions),
    outputTurns: turns,
  });
  const launcher = new Launcher(randomBytes(12).toString("base64url"), {
    clock: systemClock,
    log,
    journal: new JournalFile(data.journal, log),
    processes,
    time,
    taskDescriptors: limits.taskDescriptors,
    exit(): void {
      processes.removeCgroups();
      process.exit(0);
    },
  });
  apiRelay.listen((peer) => processes.callerOf(peer));
  listen(data.socket("visits"), (socket) =>
    readFirstLine<SessionHeader>(socket, (header) => processes.connectSession(header, socket)),
  );
  listen(data.socket("listeners"), (socket) =>
    readFirstLine<AttemptPort>(socket, (place) =>
      processes.listenersOf(place).then(
        (own) => socket.end(`${JSON.stringify(own)}\n`).resume(),
        () => socket.destroy(),
      ),
    ),
  );
  listen(data.socket("outline"), (socket) => serveOutline(socket, captures, time));
  listen(data.socket("output"), (socket) => serveOutput(socket, captures, turns));
  listen(data.socket("launcher"), (socket) => {
    const peer = launcher.accept(jsonLink<FromLauncher>(socket));
    readJsonLines<ToLauncher>(socket, (message) => peer.receive(message));
    socket.on("error", () => undefined).on("close", () => peer.closed());
  });
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => launcher.shutDown());
  // By default the first ends the process, and the second opens a debugger's port to every local account.
  for (const signal of ["SIGHUP", "SIGUSR1"]) process.on(signal, () => undefined);
  log.info({ spawner: spawner.name, enforcesMemory: processes.enforcesMemory }, "launcher started");
}

if (process.argv[2] === MOVER_FLAG) {
  await (await import("./staging/mover.ts")).runMover(process.argv[3] as string);
} else if (process.argv[2] === READER_FLAG) {
  await (await import("./staging/reader.ts")).runReader();
} else {
  closeInheritedFiles();
  const data = new DataDirectory(process.argv[2] ?? ".");
  if (tryLock(data.launcherLock)) runLauncher(data);
}

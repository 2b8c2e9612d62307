import { randomBytes } from "node:crypto";
import { descriptorLimits } from "../../model/base/descriptors.ts";
import { systemClock } from "../../platform/clock.ts";
import { createLog } from "../../platform/log.ts";
import { openFilesLimit } from "../../platform/os/files.ts";
import { tryLock } from "../../platform/os/lock.ts";
import { DataDirectory } from "../ipc/data-directory.ts";
import { MOVER_FLAG, READER_FLAG } from "../ipc/file-messages.ts";
import { jsonLink, listenLocally, readFirstLine, readJsonLines } from "../ipc/json-lines.ts";
import type { AttemptPort, FromLauncher, SessionHeader, ToLauncher } from "../ipc/messages.ts";
import { closeInheritedFiles } from "../os/proc.ts";
import { Launcher } from "./control/launcher.ts";
import { JournalFile } from "./journal-file.ts";
import { serveOutline, serveOutput } from "./output/serve.ts";
import { LocalProcesses } from "./tasks/local-processes.ts";
import { openMachine } from "./tasks/machine.ts";

/** The launcher's process. An agent starts it as `node launcher.js DATA_DIR`. The same program also moves tasks' files. */

function runLauncher(data: DataDirectory): void {
  const log = createLog();
  const limits = descriptorLimits(openFilesLimit());
  const machine = openMachine(data, limits, log);
  const { apiRelay, captures, outputTurns, spawner, time } = machine;
  const processes = new LocalProcesses(machine);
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
  listenLocally(data.socket("visits"), (socket) =>
    readFirstLine<SessionHeader>(socket, (header) => processes.connectSession(header, socket)),
  );
  listenLocally(data.socket("listeners"), (socket) =>
    readFirstLine<AttemptPort>(socket, (place) =>
      processes.listenersOf(place).then(
        (own) => socket.end(`${JSON.stringify(own)}\n`).resume(),
        () => socket.destroy(),
      ),
    ),
  );
  listenLocally(data.socket("outline"), (socket) => serveOutline(socket, captures, time));
  listenLocally(data.socket("output"), (socket) => serveOutput(socket, captures, outputTurns));
  listenLocally(data.socket("launcher"), (socket) => {
    const peer = launcher.accept(jsonLink<FromLauncher>(socket));
    readJsonLines<ToLauncher>(socket, (message) => peer.receive(message));
    socket.on("close", () => peer.closed());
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

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { ClusterTime } from "../../src/agent/control/cluster-time.ts";
import type { LocalBlob } from "../../src/agent/ipc/messages.ts";
import { AttemptLog } from "../../src/agent/launcher/control/attempt-log.ts";
import { JournalFile } from "../../src/agent/launcher/journal-file.ts";
import { Captures } from "../../src/agent/launcher/output/captures.ts";
import { localDisk } from "../../src/agent/launcher/output/disk.ts";
import { SharedDisk } from "../../src/agent/launcher/output/shared-disk.ts";
import type { AttemptId } from "../../src/model/base/ids.ts";
import { expandOutputPattern, expandPlaceholders } from "../../src/model/job/placeholders.ts";
import { bareExit } from "../../src/model/wire/protocol.ts";
import { systemClock } from "../../src/platform/clock.ts";
import { tryLock } from "../../src/platform/os/lock.ts";

const log = { info() {}, warn() {}, error() {} };
const id = (number: number) => number as AttemptId;

function directory() {
  const path = mkdtempSync(join(tmpdir(), "agent-parts-"));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

describe("placeholders", () => {
  it.each([
    ["a/b.tar.gz", "a/b.tar|b.tar.gz|a|b.tar"],
    ["a.d/b", "a.d/b|b|a.d|b"],
    ["b.c", "b|b.c|.|b"],
    ["/b", "/b|b|/|b"],
    ["$&{#}", "$&{#}|$&{#}|.|$&{#}"],
  ])("cut up %s", (item, parts) => {
    expect(expandPlaceholders("{}|{.}|{/}|{//}|{/.}|{#}|{x}", { item, sequence: 2 })).toBe(`${item}|${parts}|2|{x}`);
  });

  it("are expanded once in an output pattern, and only for arrays", () => {
    const names = { job: 7, jobName: "../{}%j", index: 3, node: "n" };
    expect(expandOutputPattern("%x-%%j-{}-%q", names, { item: "%a", sequence: 1 })).toBe(".._{}%j-%j-%a-%q");
    expect(expandOutputPattern("{}-%a", names, null)).toBe("{}-3");
  });
});

describe("cluster time", () => {
  it("is never behind, prefers quick answers, and follows a jump", () => {
    const time = new ClusterTime();
    expect(time.sample(0, 5_000, 900)).toBe(5_001);
    expect(time.sample(1_000, 6_001, 1_002)).toBeCloseTo(5_001, 0);
    expect(time.sample(2_000, 7_800, 2_801)).toBeLessThan(5_003);
    expect(time.sample(3_000, 68_001, 3_002)).toBe(65_002);
    expect(time.sample(4_000, 9_001, 4_002)).toBe(5_002);
  });
});

describe("output beyond the limit", () => {
  const LIMIT = 1024 * 1024;
  const textOf = ({ pieces }: LocalBlob) => pieces.map(({ file }) => readFileSync(file, "utf8")).join("");
  const capturesIn = (path: string) => new Captures({ disk: localDisk, clock: systemClock }, path, LIMIT);

  it("loses its middle, says how much, and never takes more disk", () => {
    const path = directory();
    const capture = capturesIn(path).open(id(1));
    const lines = Array.from({ length: 500 }, (_, index) => `${index}\n`.padStart(10_000, "."));
    capture.append("stderr", Buffer.from("a warning"));
    for (const line of lines) {
      capture.append("stdout", Buffer.from(line));
      expect(readdirSync(path).reduce((total, name) => total + statSync(join(path, name)).size, 0)).toBeLessThanOrEqual(
        LIMIT,
      );
    }
    const { stdout, stderr, missing } = capture.seal();
    const text = textOf(stdout as LocalBlob);
    const all = lines.join("");
    expect(missing).toMatchObject([{ part: "stdout", state: "dropped", at: LIMIT / 4 }]);
    expect(text).toBe(all.slice(0, LIMIT / 4) + all.slice(LIMIT / 4 + missing![0]!.bytes!));
    expect(text.length).toBe(stdout!.bytes);
    expect(text.length).toBeGreaterThan(LIMIT * 0.95);
    expect(stderr).toEqual({ bytes: 9, inline: btoa("a warning") });
    const salvaged = capturesIn(path).salvage(id(1));
    expect([textOf(salvaged.stdout as LocalBlob), salvaged.missing![0]!.bytes]).toEqual([text, missing![0]!.bytes]);
  });

  it("begins only past the limit", () => {
    const capture = capturesIn(directory()).open(id(1));
    capture.append("stdout", Buffer.alloc(LIMIT, "x"));
    expect(textOf(capture.seal().stdout as LocalBlob)).toBe("x".repeat(LIMIT));
  });
});

describe("the journal", () => {
  it("stays small, and keeps what is not forgotten", () => {
    const path = join(directory(), "journal");
    const attempts = new AttemptLog(new JournalFile(path, log));
    for (let attempt = 1; attempt <= 10_000; attempt++) {
      attempts.record({ type: "start", attempt: id(attempt), startedAtMs: attempt });
      if (attempt !== 1) attempts.record({ type: "exit", exit: bareExit(id(attempt), "exited", "") });
      if (attempt > 2) attempts.record({ type: "forget", attempts: [id(attempt)] });
    }
    expect(readFileSync(path, "utf8").split("\n").length).toBeLessThan(11_000);
    const { started, exited } = new AttemptLog(new JournalFile(path, log));
    expect([[...started.keys()], [...exited.keys()]]).toEqual([[1], [2]]);
  });
});

describe("a lock", () => {
  it("has one holder, and is not inherited", async () => {
    const path = join(directory(), "lock");
    const lock = tryLock(path)!;
    const child = spawn("sleep", ["1000"]);
    onTestFinished(() => void child.kill());
    await once(child, "spawn");
    expect(tryLock(path)).toBeUndefined();
    lock.release();
    const again = tryLock(path);
    expect(again).toBeDefined();
    again?.release();
  });
});

describe("the disk for output", () => {
  it("is never filled by one user, who may write again as their files go", () => {
    const piece = Buffer.alloc(1024 * 1024);
    const sizes = new Map<string, number>();
    const freeBytes = () => 900 * piece.length - [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
    const create = (file: string) => ({
      write(data: Buffer) {
        sizes.set(file, (sizes.get(file) ?? 0) + data.length);
        return data.length;
      },
      close() {},
    });
    const disk = new SharedDisk({ ...localDisk, create, remove: (file) => sizes.delete(file) }, freeBytes);
    const fill = (user: string, name: string) => {
      const file = disk.of(user).create(name);
      expect(() => {
        while (freeBytes() > 0) file.write(piece);
      }).toThrow("as much of its disk as one user's may");
      return sizes.get(name)! / piece.length;
    };
    expect(fill("ada", "first")).toBeCloseTo(600, -1.3);
    expect(disk.of("bob").create("other").write(piece)).toBe(piece.length);
    disk.of("").remove("first");
    expect(fill("ada", "second")).toBeCloseTo(600, -1.3);
  });
});

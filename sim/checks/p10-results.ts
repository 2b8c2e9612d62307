import type { Missing } from "../../src/model/base/results.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import { FILE_NAME } from "../nodes/results.ts";
import type { Check, World } from "../world/world.ts";

const ON_NODE: Missing["state"][] = ["uploading", "unreachable", "left"];

/** Far longer than a report and its commit take. */
const RELEASE_MS = 1_500;

function without(written: Buffer, gaps: Missing[]): Buffer {
  let from = 0;
  const kept = gaps.map(({ at = 0, bytes = 0 }) => {
    const before = written.subarray(from, at);
    from = at + bytes;
    return before;
  });
  return Buffer.concat([...kept, written.subarray(from)]);
}

/**
 * P10: what is stored of an attempt is what its task really wrote, less what its record says is missing. A node deletes
 * nothing that is still wanted, and no upload keeps capacity.
 */
export function resultsWhole(world: World): Check {
  const { tables, clock, blobStore } = world;
  /** The nodes that may have lost something through no fault of Berth's. */
  const mayHaveLost = (node: string): boolean => world.nodes.get(node)?.mayHaveForgotten ?? true;
  const fail = ({ id }: AttemptRecord, what: string): void => world.fail("P10", `attempt ${id} ${what}`);

  function checkStream(attempt: AttemptRecord, stream: "stdout" | "stderr", written: Buffer): void {
    const told = (attempt.missing ?? []).filter(({ part }) => part === stream || part === "all");
    const kept = attempt[stream];
    if (told.some(({ state }) => state !== "dropped")) return;
    const stored = !kept
      ? Buffer.alloc(0)
      : "blob" in kept
        ? blobStore.blobs.get(kept.blob)
        : Buffer.from(kept.inline, "base64");
    // Of an attempt that was lost, any beginning will do.
    const due = without(written, told).subarray(0, attempt.state === "lost" ? stored?.length : undefined);
    if (!stored?.equals(due))
      fail(attempt, `has ${stored?.length} bytes of ${stream}, which are not the ${due.length} that are due`);
    for (const { cause } of told)
      world.count(
        cause?.includes("space") ? "a full disk leaves a gap in output" : "the middle of long output is dropped",
      );
  }

  function checkFile(attempt: AttemptRecord, file: Buffer): void {
    const blob = attempt.files?.[FILE_NAME]?.blob;
    const isTold = attempt.state === "lost" || attempt.missing?.some(({ part }) => part === "file");
    if (blob ? !blobStore.blobs.get(blob)?.equals(file) : !isTold) fail(attempt, "lacks its file, and does not say so");
  }

  function checkRecord(attempt: AttemptRecord): void {
    const { missing = [], state, replica, node } = attempt;
    const { results } = world.startedTasks.get(attempt.id) ?? {};
    if (state === "succeeded" && !replica && missing.some((each) => each.state !== "dropped"))
      fail(attempt, "succeeds without its results");
    if (attempt.reason === "incomplete") world.count("a result cannot be kept, and its task fails");
    const lost = missing.find((each) => each.state === "lost" && !/discarded|restored|removed/.test(each.cause ?? ""));
    if (lost && !world.isKubeNode(node) && !mayHaveLost(node)) fail(attempt, `has lost its ${lost.part} for no reason`);
    if (!results) return;
    checkStream(attempt, "stdout", results.written.stdout);
    checkStream(attempt, "stderr", results.written.stderr);
    if (results.file) checkFile(attempt, results.file);
  }

  return {
    exited({ node, order: { attempt } }): void {
      const atMs = clock.nowMs;
      if (Math.max(blobStore.failingUntilMs, blobStore.slowUntilMs) < atMs + RELEASE_MS) return;
      clock.after(RELEASE_MS, null, () => {
        const wasCalm =
          Math.max(world.disturbedUntilMs, world.nodesDisturbedUntilMs, node.connection?.acceptedAtMs ?? atMs) < atMs;
        if (wasCalm && node.isReachable(atMs) && tables.liveAttempts.has(attempt))
          world.fail("P10", `attempt ${attempt} keeps its capacity while the blob store fails`);
      });
    },
    discarded(attempt): void {
      const record = tables.attempts.get(attempt);
      // After a restore, nodes start afresh before the first commit has said so.
      if (tables.counters?.incarnation !== tables.incarnation) return;
      if (record?.missing?.some(({ state }) => ON_NODE.includes(state)))
        fail(record, "has its results deleted on its node while they are still wanted");
    },
    committed({ commit, ended }): void {
      for (const attempt of [...ended, ...commit.amended]) checkRecord(attempt);
      for (const { state, files, missing } of commit.amended) {
        if (missing) continue;
        if (state === "lost") world.count("a lost node returns with an attempt's results");
        if (state === "cancelled") world.count("results are stored after their task was cancelled");
        if (state === "failed" && files) world.count("a file that was left on its node is fetched");
      }
    },
    outstanding(): string | undefined {
      const [retained] = tables.retainedAttempts.values();
      if (retained)
        return `attempt ${retained.id} has results on ${retained.node}: ${JSON.stringify(retained.missing)}`;
      const littered = [...world.nodes.values()].find(({ disk, agent }) => disk.files.size > 0 && agent?.alive);
      return littered && `${littered.name} keeps ${[...littered.disk.files.keys()]}`;
    },
  };
}

import { InputError } from "../../model/base/refusal.ts";
import { ByteReader } from "../streams/byte-reader.ts";
import type { Chunk } from "./chunks.ts";

/**
 * A delta makes a bundle out of an earlier one, its base, which is read once and in order. It is a series of steps:
 * three big-endian numbers of six bytes each, and then the step's new bytes.
 */
export interface Step {
  /** Bytes of the base to pass over. */
  skip: number;
  /** Bytes of the base to take after those. */
  copy: number;
  /** New bytes to take after those. */
  insert: number;
}

const FIELDS = ["skip", "copy", "insert"] as const;
const FIELD_BYTES = 6;
const STEP_BYTES = FIELDS.length * FIELD_BYTES;

/** Where each chunk lies in the base, if it does. Chunks that repeat are paired in their order. */
function offsetsIn(base: Chunk[], chunks: Chunk[]): (number | undefined)[] {
  const offsets = new Map<string, number[]>();
  let offset = base.reduce((sum, [, bytes]) => sum + bytes, 0);
  for (const [digest, bytes] of base.toReversed()) {
    offset -= bytes;
    const known = offsets.get(digest);
    if (known) known.push(offset);
    else offsets.set(digest, [offset]);
  }
  return chunks.map(([digest]) => offsets.get(digest)?.pop());
}

/** The positions of a longest increasing subsequence. Taking every match would let one moved file pass over the rest. */
function longestRise(values: (number | undefined)[]): Set<number> {
  type Link = { position: number; value: number; before: Link | undefined };
  const ends: Link[] = [];
  for (const [position, value] of values.entries()) {
    if (value === undefined) continue;
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] as Link).value < value) low = middle + 1;
      else high = middle;
    }
    ends[low] = { position, value, before: ends[low - 1] };
  }
  const positions = new Set<number>();
  for (let link = ends.at(-1); link; link = link.before) positions.add(link.position);
  return positions;
}

export function planDelta(base: Chunk[], chunks: Chunk[]): Step[] {
  const offsets = offsetsIn(base, chunks);
  const copied = longestRise(offsets);
  let step: Step = { skip: 0, copy: 0, insert: 0 };
  const steps = [step];
  let consumed = 0;
  for (const [position, [, bytes]] of chunks.entries()) {
    if (!copied.has(position)) {
      step.insert += bytes;
      continue;
    }
    const skip = (offsets[position] as number) - consumed;
    if (skip > 0 || step.insert > 0) {
      step = { skip, copy: 0, insert: 0 };
      steps.push(step);
    }
    step.copy += bytes;
    consumed += skip + bytes;
  }
  return steps;
}

export async function* encodeDelta(steps: Step[], bundle: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const reader = new ByteReader(bundle, () => new Error("the bundle is shorter than its delta says"));
  try {
    for (const step of steps) {
      const head = Buffer.alloc(STEP_BYTES);
      for (const [at, field] of FIELDS.entries()) head.writeUIntBE(step[field], at * FIELD_BYTES, FIELD_BYTES);
      yield head;
      await reader.skip(step.copy);
      yield* reader.stream(step.insert);
    }
  } finally {
    await reader.close();
  }
}

/** The `bytes` bytes of the bundle that a delta makes of its base. The caller checks their hash. */
export async function* applyDelta(
  base: AsyncIterable<Buffer>,
  delta: AsyncIterable<Buffer>,
  bytes: number,
): AsyncGenerator<Buffer> {
  const old = new ByteReader(base, () => new InputError("the delta reaches past the end of its base"));
  const steps = new ByteReader(delta, () => new InputError("the delta is cut short"));
  try {
    for (let left = bytes; left > 0; ) {
      const head = await steps.read(STEP_BYTES);
      const [skip = 0, copy = 0, insert = 0] = FIELDS.map((_, at) => head.readUIntBE(at * FIELD_BYTES, FIELD_BYTES));
      left -= copy + insert;
      if (left < 0) throw new InputError(`the delta makes more than ${bytes} bytes`);
      await old.skip(skip);
      yield* old.stream(copy);
      yield* steps.stream(insert);
    }
    if (!(await steps.atEnd())) throw new InputError(`the delta goes on after it has made ${bytes} bytes`);
  } finally {
    await Promise.all([old.close(), steps.close()]);
  }
}

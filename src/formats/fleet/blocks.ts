import { type Blocks, blocksSchema } from "../../model/fleet/spec.ts";
import type { Field } from "../syntax/field.ts";

export function readBlocks(field: Field): Blocks {
  const text = field.text().trim().toLowerCase();
  const blocks = blocksSchema.safeParse(/^\d+$/.test(text) ? Number(text) : text).data;
  return blocks ?? field.fail("must be a number from 1 to 4096, auto or shared");
}

/** dstack's default surprises those who know agents started by hand, which share their node. */
export function oneBlock(whole: Field): Blocks {
  whole.warn(
    "blocks is not set, so a host runs one task at a time, however small; " +
      "blocks: shared lets each task take what it asks for, and blocks: 1 says that you mean it",
  );
  return 1;
}

import { expect, test } from "vitest";
import { LIMITS } from "../../src/model/base/limits.ts";
import { partBytes } from "../../src/store/blobs/s3-parts.ts";

const MIB = 2 ** 20;

test.each([true, false])("the largest blob fits into S3's 10,000 parts (size known: %s)", (known) => {
  const sizes = [];
  for (let sent = 0; sent < LIMITS.bundleBytes; sent += sizes.at(-1))
    sizes.push(partBytes(sent, known ? LIMITS.bundleBytes : undefined));
  expect(sizes.length).toBeLessThanOrEqual(10_000);
  expect(Math.min(...sizes.slice(0, -1))).toBeGreaterThanOrEqual(5 * MIB);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(512 * MIB);
});

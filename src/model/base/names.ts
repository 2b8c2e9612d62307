import { z } from "zod";
import { HOST_LIKE_NAME, LIMITS } from "./limits.ts";
import { isReservedResourceName } from "./resources.ts";

/** The small schemas from which requests are built. */

export const label = z
  .string()
  .min(1)
  .max(200)
  .regex(/^[^\p{Cc}\p{Cs}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]*$/u, "must not contain control characters");

export const nodeName = z
  .string()
  .regex(/^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$/, "must be letters, digits, '_', '.' and '-', starting with no sign");

export const userName = z
  .string()
  .regex(/^[_A-Za-z][A-Za-z0-9:#/_.@-]{0,127}\$?$/, "must start with a letter or '_', then letters, digits or :#/_.@-");

export const groupName = z
  .string()
  .regex(/^[_A-Za-z][A-Za-z0-9:_.-]{0,127}$/, "must start with a letter or '_', then letters, digits or :_.-");

export const reservationName = z
  .string()
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/,
    "must be 1 to 64 letters, digits, '_', '.' and '-', starting with no sign",
  );

export const hostLikeName = z
  .string()
  .regex(HOST_LIKE_NAME, "must be lower-case letters, digits and '-', starting with a letter");

export const secretName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]{0,127}$/, "must be letters, digits and '_', not starting with a digit")
  .refine((name) => !(name in Object.prototype), "is a reserved name");

export const resourceName = z
  .string()
  .regex(/^[A-Za-z][A-Za-z0-9_./-]{0,127}$/, "must start with a letter, then letters, digits or _./-")
  .refine((name) => !isReservedResourceName(name), "is a reserved name");

export const labels = z.record(
  label.refine((key) => !(key in Object.prototype), "is a reserved name"),
  z.union([z.literal(""), label]),
);

export const id = z.int().positive();
export const count = z.int().nonnegative().max(1_000_000_000);
export const bytes = z
  .int()
  .nonnegative()
  .max(2 ** 50);
export const cpus = z.number().min(0.001).max(1_000_000);
export const durationMs = z.int().nonnegative().max(LIMITS.durationMs);
export const instant = z.iso.datetime({ offset: true });
export const hash = z.string().regex(/^[0-9a-f]{64}$/);

/** Text that is handed to a process, which cannot take a NUL. */
export const processText = z.string().refine((text) => !text.includes("\0"), "must not contain a NUL character");

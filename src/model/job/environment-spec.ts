import { z } from "zod";
import { IMAGE_NAME } from "../base/limits.ts";
import { bytes, label, processText, secretName } from "../base/names.ts";

/** Text with secrets in it, in pieces, so that no text of anyone's is ever searched for references. */
const secretText = z.array(z.union([processText, z.strictObject({ secret: secretName })])).max(1000);

const absolutePath = processText.regex(/^\//, "must be an absolute path");

export const containerSchema = z.strictObject({
  image: z.string().regex(IMAGE_NAME, "is not an image's name"),
  entrypoint: z.array(processText).optional().describe("Replaces the image's. The job's command follows it"),
  user: label.regex(/^\w[\w.-]*(:\w[\w.-]*)?$/, "must be NAME or NAME:GROUP").optional(),
  workingDir: absolutePath.optional(),
  privileged: z.boolean().optional(),
  shmSize: bytes.optional(),
  volumes: z
    .array(z.strictObject({ source: processText.min(1), target: absolutePath, optional: z.boolean().optional() }))
    .max(100)
    .optional()
    .describe("The source is a path on the node, or the name of one of the submitter's volumes there"),
  registryAuth: z.strictObject({ username: secretText, password: secretText }).optional(),
});

/** What a task runs in, besides its variables and its directory. */
export const environmentSchema = z.strictObject({
  container: containerSchema.optional().describe("With it, a job needs no command: the image's own runs"),
  python: z
    .string()
    .regex(/^3\.\d{1,2}$/, "must be a version such as 3.12")
    .optional()
    .describe("The node's Python of this version is `python` and `python3`"),
  // A variable with any other name reaches a task through the arguments of `env`, which everyone can read.
  secretEnv: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/, "must be letters, digits and _"), secretText)
    .optional()
    .describe("Variables whose values hold the submitter's secrets"),
});

export type SecretText = z.infer<typeof secretText>;
export type Container = z.infer<typeof containerSchema>;
export type Environment = z.infer<typeof environmentSchema>;

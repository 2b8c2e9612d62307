import { z } from "zod";
import { count, durationMs, processText } from "../base/names.ts";

/** A session joins a job's owner to one of its running attempts. It books nothing, and is never stored. */

const port = z.int().min(1).max(65_535);
const cells = z.int().min(1).max(65_535);
const terminalSize = z.strictObject({ rows: cells, columns: cells });

const execSchema = z.strictObject({
  type: z.literal("exec"),
  command: z.array(processText).min(1).describe("An argument list, run without a shell"),
  env: z
    .record(z.string().regex(/^[^=\0]+$/, "must not be empty or contain '='"), processText)
    .optional()
    .describe("Added to the attempt's variables, and overriding them"),
  cwd: processText.regex(/^\//, "must be an absolute path").optional().describe("Default: the attempt's directory"),
  stdin: z.boolean().optional().describe("Whether the client sends its input. Default: it has none"),
  terminal: terminalSize.optional().describe("Run it on a terminal of this size, whose output all comes as stdout"),
});

export const sessionBodySchema = z.strictObject({
  task: count.optional().describe("The task's index. Default: the lowest that runs"),
  session: z.discriminatedUnion("type", [
    execSchema,
    z.strictObject({ type: z.literal("attach") }).describe("To the task's own input or terminal"),
    z.strictObject({ type: z.literal("port"), port }).describe("To that port of its node's loopback"),
  ]),
});

export const sessionTicketSchema = z.object({
  ticket: z.string().describe("Good for one upgrade at /v1/tickets/TICKET, within 30 seconds"),
  place: z.object({ job: z.int(), task: z.int(), attempt: z.int(), node: z.string() }),
});

/** The fields of a job that are about whoever sits in front of it. */
export const attendanceSchema = z.strictObject({
  stdin: z
    .strictObject({
      terminal: terminalSize.optional(),
      patienceMs: durationMs.optional().describe("How long it may wait for a client. Default: two minutes"),
    })
    .optional()
    .describe("A lone task's input comes from a client that attaches to it"),
  ports: z
    .array(z.strictObject({ local: port.or(z.literal(0)), remote: port, task: count.optional() }))
    .max(100)
    .optional()
    .describe(
      "Each is booked on the node, and `berth run` forwards it to its own loopback. A local port of 0 is any that is free",
    ),
});

export type TerminalSize = z.infer<typeof terminalSize>;
export type ExecRequest = z.infer<typeof execSchema>;
export type SessionBody = z.infer<typeof sessionBodySchema>;
export type SessionRequest = SessionBody["session"];
export type SessionTicket = z.infer<typeof sessionTicketSchema>;
type Attendance = z.infer<typeof attendanceSchema>;
export type StdinSpec = NonNullable<Attendance["stdin"]>;
export type PortMapping = NonNullable<Attendance["ports"]>[number];

import type { FastifyRequest } from "fastify";
import { submitReplySchema } from "../../model/api.ts";
import { jobSpecSchema } from "../../model/job-spec.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Api, change, replies } from "../http/api.ts";
import { unwrap } from "../http/errors.ts";
import { Preparer } from "../submissions/preparer.ts";

/** JSON adds two quotes and a comma to each item. */
const LARGEST_BODY_BYTES = LIMITS.specBytes + LIMITS.itemListBytes + 3 * LIMITS.tasksPerJob;

/** The body is left as bytes here: the preparer parses and checks it, by the same schema. */
export function submitRoute(people: Api): void {
  const preparer = new Preparer();
  people.register(async (api: Api) => {
    api.removeAllContentTypeParsers();
    api.addContentTypeParser("*", { parseAs: "buffer" }, async (request: FastifyRequest, bytes: Buffer) => {
      request.bytes = bytes;
    });
    api.route({
      method: "POST",
      url: "/v1/jobs",
      schema: { summary: "Submit a job", body: jobSpecSchema, response: replies(submitReplySchema) },
      bodyLimit: LARGEST_BODY_BYTES,
      validatorCompiler: () => () => true,
      handler: async (request) => {
        const { submission, ...bulk } = unwrap(await preparer.prepare(request.bytes ?? Buffer.alloc(0)));
        return change(request, { type: "submit", job: submission }, bulk);
      },
    });
  });
}

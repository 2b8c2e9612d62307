import { jobSpecSchema } from "../../model/job/spec.ts";
import { personKey } from "../../model/records/ownership.ts";
import { submitReplySchema } from "../../model/wire/api.ts";
import { type Api, change, replies, withRawBodies } from "../api/api.ts";
import { requireUploaded } from "../blobs/receipts.ts";
import { Preparer } from "../submissions/preparer.ts";
import type { ServerContext } from "./context.ts";

/** The framework leaves this body alone: the preparer reads and checks it, by the same schema. */
export function submitRoute(userApi: Api, context: ServerContext): void {
  const preparer = new Preparer(context.threads);
  withRawBodies(userApi, (api) => {
    api.route({
      method: "POST",
      url: "/v1/jobs",
      config: { pacesItself: true },
      schema: { summary: "Submit a job", body: jobSpecSchema, response: replies(submitReplySchema) },
      validatorCompiler: () => () => true,
      handler: (request) =>
        preparer.prepare(request, async (prepared) => {
          const { blobs } = prepared.submission;
          if (blobs.length > 0) await requireUploaded(context, personKey(request.user), blobs);
          return change(request, { type: "submit", job: prepared.submission }, prepared);
        }),
    });
  });
}

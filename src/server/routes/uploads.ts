import { z } from "zod";
import { bundleSchema } from "../../model/file-spec.ts";
import { uploadStatusSchema } from "../../model/file-views.ts";
import { LIMITS } from "../../model/limits.ts";
import { hash } from "../../model/names.ts";
import { formatSize } from "../../model/quantities.ts";
import { hasUploaded, storeUpload } from "../files/receipts.ts";
import { type Api, replies } from "../http/api.ts";
import { piecesOf } from "../http/body.ts";
import type { Services } from "../services.ts";

export function uploadRoutes(api: Api, services: Services): void {
  api.register(async (raw: Api) => {
    raw.removeAllContentTypeParsers();
    raw.addContentTypeParser("*", (_request, _body, done) => done(null));
    raw.route({
      method: "PUT",
      url: "/v1/uploads/:hash",
      config: { streamsBody: true },
      schema: {
        summary: "Store a bundle for a job that you are about to submit",
        description: "Takes raw bytes, whose SHA-256 is the hash.",
        params: z.object({ hash }),
        response: replies(bundleSchema),
      },
      handler: async ({ raw: body, params, user }) => {
        const source = piecesOf(body, LIMITS.bundleBytes, formatSize(LIMITS.bundleBytes));
        return { blob: params.hash, bytes: await storeUpload(services, user.name, params.hash, source) };
      },
    });
  });

  api.route({
    method: "GET",
    url: "/v1/uploads/:hash",
    schema: {
      summary: "Whether you have stored that bundle lately",
      params: z.object({ hash }),
      response: replies(uploadStatusSchema),
    },
    handler: async ({ params, user }) => ({ stored: await hasUploaded(services, user.name, params.hash) }),
  });
}

import { z } from "zod";
import type { JobId } from "../../model/base/ids.ts";
import { reservationName } from "../../model/base/names.ts";
import { InputError } from "../../model/base/refusal.ts";
import type { ReservationRecord } from "../../model/reservation/record.ts";
import { reservationChangeSchema, reservationSpecSchema } from "../../model/reservation/spec.ts";
import { bindBodySchema, listQuerySchema } from "../../model/wire/api.ts";
import { reservationView } from "../../model/wire/record-views.ts";
import { reservationViewSchema } from "../../model/wire/views.ts";
import { type Api, change, replies } from "../api/api.ts";
import type { RequestScope } from "../api/request-scope.ts";
import { toChangedTerms, toTerms } from "./reservation-terms.ts";

const MAX_ENDED = 1_000;

const BINDINGS = [
  ["bind", "Bind waiting jobs to a reservation"],
  ["unbind", "Make bound jobs ordinary ones"],
] as const;

const params = z.object({ name: reservationName });
const response = replies(reservationViewSchema);

function presentRecord(scope: RequestScope, name: string): Promise<ReservationRecord | undefined> {
  return scope.read((reader) => structuredClone(reader.reservationRecord(name)));
}

export function reservationRoutes(api: Api): void {
  api.get("/v1/reservations", {
    schema: {
      summary: "List reservations",
      querystring: listQuerySchema,
      response: replies(z.array(reservationViewSchema)),
    },
    handler: async ({ scope, query }) => {
      const live = await scope.read((reader) => reader.reservations());
      if (!query.all) return live;
      const ended = (await scope.store.endedReservations(MAX_ENDED)).map((record) => reservationView(record, []));
      // One that ended between the two reads is in both.
      return [...new Map([...live, ...ended].map((view) => [view.id, view])).values()];
    },
  });

  api.post("/v1/reservations", {
    schema: { summary: "Reserve capacity", body: reservationSpecSchema, response },
    handler: async (request) => {
      const { name, preempt = false } = request.body;
      const terms = toTerms(request.body, request.leader.nowMs());
      return change(request, { type: "reserve", name, terms, preempt, replace: false });
    },
  });

  api.put("/v1/reservations/:name", {
    schema: {
      summary: "Reserve, or replace the terms",
      params,
      body: reservationSpecSchema.partial({ name: true }),
      response,
    },
    handler: async (request) => {
      const { name = request.params.name, preempt = false } = request.body;
      if (name !== request.params.name)
        throw new InputError(`name: ${name} is not the ${request.params.name} of the path`);
      const old = await presentRecord(request.scope, name);
      const terms = toTerms(request.body, request.leader.nowMs(), old);
      return change(request, { type: "reserve", name, terms, preempt, replace: true });
    },
  });

  api.patch("/v1/reservations/:name", {
    schema: { summary: "Change some of a reservation's terms", params, body: reservationChangeSchema, response },
    handler: async (request) => {
      const { leader, body } = request;
      const { name } = request.params;
      const old = await presentRecord(request.scope, name);
      // Without a reservation the core refuses, unless this repeats a request that it has answered.
      const terms = old ? toChangedTerms(body, old, leader.nowMs()) : {};
      return change(request, { type: "changeReservation", name, terms, preempt: body.preempt ?? false });
    },
  });

  api.delete("/v1/reservations/:name", {
    schema: { summary: "Cancel a reservation", params, response },
    handler: async (request) => change(request, { type: "cancelReservation", name: request.params.name }),
  });

  for (const [type, summary] of BINDINGS) {
    api.post(`/v1/reservations/:name/${type}`, {
      schema: { summary, params, body: bindBodySchema, response },
      handler: async (request) =>
        change(request, { type, name: request.params.name, jobs: request.body.jobs as JobId[] }),
    });
  }
}

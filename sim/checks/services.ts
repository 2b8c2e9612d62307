import type { AttemptId, Hash } from "../../src/model/base/ids.ts";
import type { AttemptRecord } from "../../src/model/records/attempt.ts";
import { type JobRecord, ofKind } from "../../src/model/records/job.ts";
import type { ServiceRecord } from "../../src/model/records/service.ts";
import type { Decision } from "../store/decision.ts";
import type { Check, World } from "../world/world.ts";
import { definitionOf, isServing, liveWhere } from "./accounting.ts";

/** A replica runs its own version, is ready only once it has answered, and is retired only when it can be spared. */
export function services(world: World): Check {
  const { tables } = world;
  const payloads = new Map<AttemptId, Hash>();
  const serving = new Set<AttemptId>();

  function noteRetirement({ node, stopBy, replica }: AttemptRecord, { version, settings }: ServiceRecord): void {
    if (replica?.version !== version)
      world.count(settings.rollout === "surge" ? "a rollout retires a replica" : "a rollout stops a replica first");
    else if (tables.nodes.get(node)?.draining) world.count("a replica moves ahead of a drain");
    else if (stopBy) world.count("a replica moves ahead of a reservation");
  }

  /** Whatever else became of replicas in the same commit may have come after the retirement, and is allowed for. */
  function checkRetirements({ id }: JobRecord, service: ServiceRecord, { commit }: Decision): void {
    const changed = commit.attempts.filter(({ job, replica }) => job === id && replica?.health !== "starting");
    const isSound = ({ state, replica }: AttemptRecord): boolean => state === "running" && replica?.health === "ready";
    const retired = changed.filter((attempt) => serving.has(attempt.id) && isSound(attempt) && !isServing(attempt));
    if (retired.length === 0) return;
    const events = commit.events.filter((event) => "job" in event && event.job === id);
    const wanted = Math.min(
      service.wanted,
      ...events.flatMap((event) => (event.type === "service.scaled" ? [event.from, event.to] : [])),
    );
    const mayStopFirst =
      service.settings.rollout === "replace" || events.some(({ type }) => type === "service.updated");
    const fallen = changed.filter((attempt) => !isSound(attempt) && attempt.stopCause !== "retired").length;
    const ready = liveWhere(tables, (attempt) => attempt.job === id && isServing(attempt)).length;
    if (ready + fallen < wanted - Number(mayStopFirst))
      world.fail(
        "services",
        `attempt ${retired[0]?.id} is retired, and leaves job ${id} ${ready} of ${wanted} replicas`,
      );
    for (const attempt of retired) noteRetirement(attempt, service);
  }

  function checkReadiness(attempt: AttemptRecord): void {
    if (!isServing(attempt)) serving.delete(attempt.id);
    else if (!serving.has(attempt.id)) {
      serving.add(attempt.id);
      const task = [...(world.nodes.get(attempt.node)?.tasks ?? [])].find(({ order }) => order.attempt === attempt.id);
      if (task?.health === "warming") world.fail("services", `attempt ${attempt.id} is ready before it has answered`);
    }
  }

  return {
    committed(decision): void {
      const { commit, placed } = decision;
      for (const job of commit.jobs) if (job.kind === "service") checkRetirements(job, job.service, decision);
      for (const attempt of commit.attempts) if (attempt.replica) checkReadiness(attempt);
      for (const attempt of placed) {
        if (!attempt.replica) continue;
        payloads.set(attempt.id, definitionOf(tables, attempt).payload);
        if (attempt.replica.version !== ofKind(tables.jobs.get(attempt.job), "service")?.service.version)
          world.count("an old version is started again while a new one is not ready");
      }
    },
    started({ order: { attempt, payload, port } }): void {
      const booked = tables.attempts.get(attempt);
      if (!booked?.replica) return;
      if (payload !== payloads.get(attempt))
        world.fail("services", `attempt ${attempt} runs another version than its own`);
      if (port !== booked.ports[0]) world.fail("P1", `attempt ${attempt} listens on ${port}, which it has not booked`);
    },
  };
}

import { createInterface } from "node:readline";
import type { ControlPlane } from "./control-plane.ts";

export interface PodEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  object: { metadata: { name: string; uid: string; resourceVersion: string }; spec: { nodeName?: string } };
}

/**
 * Every change from now on to the pods of `default`, in the API server's own order. It shares nothing with the
 * bridge's watch, which it is there to check. `done` resolves when `take` returns true, and rejects if one was missed.
 */
export async function watchPods(
  plane: ControlPlane,
  take: (event: PodEvent) => boolean,
): Promise<{ done: Promise<void> }> {
  const path = "/api/v1/namespaces/default/pods";
  let version = (await plane.call("GET", `${path}?limit=1`)).metadata.resourceVersion;
  const follow = async (): Promise<void> => {
    const response = await plane.send("GET", `${path}?watch=true&resourceVersion=${version}`);
    for await (const line of createInterface({ input: response })) {
      const event = JSON.parse(line);
      if (!["ADDED", "MODIFIED", "DELETED"].includes(event.type)) throw new Error(`the watch failed: ${line}`);
      version = event.object.metadata.resourceVersion;
      if (take(event)) return void response.destroy();
    }
    // The API server ends watches during bursts.
    return follow();
  };
  return { done: follow() };
}

/** Does the work for 0 to `count` - 1, so many at a time. */
export async function inParallel(
  count: number,
  atOnce: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
}

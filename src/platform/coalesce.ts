/**
 * Lets callers share the runs of `work`, of which one is under way at a time. Each caller gets the result of a run that
 * began after its call.
 */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let previous: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    next = previous.then(() => {
      next = undefined;
      return work();
    });
    previous = next.catch(() => undefined);
    return next;
  };
}

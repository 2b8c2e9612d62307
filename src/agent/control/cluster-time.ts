/** How fast two clocks are taken to drift apart, at worst. It makes an old sample give way to newer ones. */
const DRIFT = 0.0005;

/**
 * Bounds cluster time from above. A server's reading was taken after the question was sent, so counting from the
 * question gives a time that is never behind, however long either message was delayed. Deadlines then err early.
 */
export class ClusterTime {
  private boundMs = Number.POSITIVE_INFINITY;
  private boundAtMs = 0;

  /** Takes a reading with the monotonic times around it, and returns what to add to monotonic time from now on. */
  sample(askedAtMs: number, clusterMs: number, answeredAtMs: number): number {
    const agedMs = this.boundMs + (answeredAtMs - this.boundAtMs) * DRIFT;
    // The reading was rounded down to a whole millisecond.
    const freshMs = clusterMs + 1 - askedAtMs;
    // Either the cluster's clock has jumped forward or this machine has slept.
    const disproved = clusterMs - answeredAtMs > agedMs;
    this.boundMs = disproved ? freshMs : Math.min(agedMs, freshMs);
    this.boundAtMs = answeredAtMs;
    return this.boundMs;
  }
}

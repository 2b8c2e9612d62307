import { InputError } from "./refusal.ts";

const DAY_MS = 86_400_000;

/** Making one takes far longer than using it. */
const formats = new Map<string | undefined, Intl.DateTimeFormat>();

/**
 * Converts between instants and what a zone's clocks show. A reading of those clocks, `wallMs`, is written as the
 * instant at which clocks in UTC show the same.
 */
export class TimeZone {
  private readonly format: Intl.DateTimeFormat;

  /** Without a name, this machine's zone. */
  constructor(name?: string) {
    try {
      const key = name?.toLowerCase();
      this.format =
        formats.get(key) ?? new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
      if (key) formats.set(key, this.format);
    } catch {
      throw new InputError(`${JSON.stringify(name)} is not a time zone; write it like Europe/Stockholm or UTC`);
    }
  }

  get name(): string {
    return this.format.resolvedOptions().timeZone ?? "UTC";
  }

  offsetMs(atMs: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT([+-])(\d\d):(\d\d)(?::(\d\d))?$/.exec(this.format.format(atMs)) ?? [];
    const distanceMs = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000;
    return sign === "-" ? -distanceMs : distanceMs;
  }

  /** In order, the instants at which the clocks show this: none if they skip it, two if they repeat it. */
  instantsOf(wallMs: number): number[] {
    const offsets = new Set([this.offsetMs(wallMs - DAY_MS), this.offsetMs(wallMs + DAY_MS)]);
    return [...offsets]
      .map((offsetMs) => wallMs - offsetMs)
      .filter((atMs) => atMs + this.offsetMs(atMs) === wallMs)
      .sort((a, b) => a - b);
  }

  /** The first instant at which the clocks show this or, having skipped it, something later. */
  firstReaching(wallMs: number): number {
    const [first] = this.instantsOf(wallMs);
    if (first !== undefined) return first;
    let beforeMs = wallMs - DAY_MS;
    let afterMs = wallMs + DAY_MS;
    while (afterMs - beforeMs > 1) {
      const middleMs = Math.floor((beforeMs + afterMs) / 2);
      if (middleMs + this.offsetMs(middleMs) < wallMs) beforeMs = middleMs;
      else afterMs = middleMs;
    }
    return afterMs;
  }
}

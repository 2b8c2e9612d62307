import { distance } from "fastest-levenshtein";

function bare(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "");
}

/** How many edits apart two names are, leaving case and punctuation aside. */
export function editsApart(a: string, b: string): number {
  return distance(bare(a).slice(0, 100), bare(b));
}

/** The name that was most likely meant. A name that holds the other, like `max_time` and `time`, counts as close. */
export function nearest(name: string, known: readonly string[]): string {
  const remoteness = (candidate: string): number => {
    const [short, long] = [bare(name), bare(candidate)].sort((a, b) => a.length - b.length) as [string, string];
    const fraction = editsApart(name, candidate) / Math.max(1, long.length);
    return short.length > 2 && long.includes(short) ? fraction / 2 : fraction;
  };
  return known.reduce((best, candidate) => (remoteness(candidate) < remoteness(best) ? candidate : best));
}

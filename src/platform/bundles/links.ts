import type { Entry, Listing } from "./scan.ts";

/** As many as Linux follows in one path. */
const MOST_LINKS_FOLLOWED = 40;

/** A symbolic link whose target is not in its bundle. */
export interface LooseLink {
  name: string;
  target: string;
}

function leadsToEntry(entries: Map<string, Entry>, name: string): boolean {
  const here: string[] = [];
  const ahead = name.split("/");
  for (let followed = 0; ahead.length > 0; ) {
    const step = ahead.shift() as string;
    if (step === "" || step === ".") continue;
    if (step === "..") {
      if (here.pop() === undefined) return false;
      continue;
    }
    const entry = entries.get([...here, step].join("/"));
    if (!entry) return false;
    if (entry.target === undefined) here.push(step);
    else if (entry.target.startsWith("/") || ++followed > MOST_LINKS_FOLLOWED) return false;
    else ahead.unshift(...entry.target.split("/"));
  }
  return true;
}

/** The links that are absolute, that lead out of the bundle, or that lead to nothing in it. */
export function looseLinks({ entries }: Listing): LooseLink[] {
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  return entries.flatMap(({ name, target }) =>
    target === undefined || leadsToEntry(byName, name) ? [] : { name, target },
  );
}

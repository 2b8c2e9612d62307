// Finds cycles of imports between folders, type imports included. Within each folder, its own files count as one part and
// each subfolder, with all below it, as another. dependency-cruiser's rule for folders misses a cycle between the two.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ts from "typescript";

/** For each part, the parts that it imports, each with the imports that say so. */
type Graph = Map<string, Map<string, string[]>>;

/** The parts that hold two files, in the deepest folder that holds both. */
function partsOf(from: string, to: string): [string, string] {
  const [a, b] = [dirname(from).split("/"), dirname(to).split("/")];
  const depth = a.findIndex((name, at) => name !== b[at]);
  const shared = depth === -1 ? a.length : depth;
  const part = (path: string[]): string =>
    (path.length > shared ? path.slice(0, shared + 1) : [...path, "*"]).join("/");
  return [part(a), part(b)];
}

function graphOf(root: string, folders: string[]): Graph {
  const graph: Graph = new Map();
  const files = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  for (const file of files.filter((name) => /\.tsx?$/.test(name))) {
    for (const { fileName } of ts.preProcessFile(readFileSync(join(root, file), "utf8")).importedFiles) {
      if (!fileName.startsWith(".")) continue;
      const target = relative(root, join(root, dirname(file), fileName));
      const [from, to] = partsOf(file, target);
      if (from === to) continue;
      const edges = graph.get(from) ?? new Map<string, string[]>();
      graph.set(from, edges.set(to, [...(edges.get(to) ?? []), `${file} → ${target}`]));
    }
  }
  return graph;
}

/** One line for each import between two parts that lies on a cycle. */
export function folderCycles(root: string, folders: string[]): string[] {
  const graph = graphOf(root, folders);
  const reaches = (start: string, goal: string): boolean => {
    const seen = new Set([start]);
    for (const part of seen) for (const next of graph.get(part)?.keys() ?? []) seen.add(next);
    return seen.has(goal);
  };
  return [...graph].flatMap(([from, edges]) =>
    [...edges]
      .filter(([to]) => reaches(to, from))
      .map(
        ([to, imports]) => `${from} imports ${to}, which leads back to it (${imports.length}, such as ${imports[0]})`,
      ),
  );
}

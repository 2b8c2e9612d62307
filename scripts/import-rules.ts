// The rules for imports between folders, type imports included. dependency-cruiser has those between the product's parts,
// but its rule for folders misses a cycle between a folder and one of its own subfolders.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";

/** Lowest first. A layer imports only those before it, and the files of `src/core` itself wire them together. */
const CORE_LAYERS = [
  "collections",
  "state",
  "allocation",
  "scheduling",
  "lifecycle",
  "reservations",
  "nodes",
  "fleets",
  "kinds",
  "explain",
  "requests",
];

type Import = [from: string, to: string];

export function importsIn(root: string, folders: string[]): Import[] {
  const files = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  );
  return files
    .filter((file) => /\.tsx?$/.test(file))
    .flatMap((file) =>
      ts
        .preProcessFile(readFileSync(join(root, file), "utf8"))
        .importedFiles.filter(({ fileName }) => fileName.startsWith("."))
        .map(({ fileName }): Import => [file, join(dirname(file), fileName)]),
    );
}

/** In the deepest folder that holds both files, its own files are one part, and each subfolder is another. */
function partsOf([from, to]: Import): [string, string] {
  const [a, b] = [dirname(from).split("/"), dirname(to).split("/")];
  const depth = a.findIndex((name, at) => name !== b[at]);
  const shared = depth === -1 ? a.length : depth;
  const part = (path: string[]): string => [...path, "*"].slice(0, shared + 1).join("/");
  return [part(a), part(b)];
}

function cycles(imports: Import[]): string[] {
  const between = imports.map((each) => ({ each, parts: partsOf(each) })).filter(({ parts }) => parts[0] !== parts[1]);
  const imported = new Map<string, Set<string>>();
  for (const { parts } of between) imported.set(parts[0], (imported.get(parts[0]) ?? new Set()).add(parts[1]));
  return between.flatMap(({ each, parts: [from, to] }) => {
    const reached = new Set([to]);
    for (const part of reached) for (const next of imported.get(part) ?? []) reached.add(next);
    return reached.has(from) ? `${each.join(" imports ")}, but ${to} leads back to ${from}` : [];
  });
}

function againstLayers([from, to]: Import): string | undefined {
  const [own, other] = [from, to].map((file) => /^src\/core\/([^/]+)\/([^/]+)/.exec(file));
  if (!own || !to.startsWith("src/core/")) return undefined;
  if (!other) return "no layer may import the wiring";
  const [ownRank = -1, otherRank = -1] = [own, other].map(([, layer = ""]) => CORE_LAYERS.indexOf(layer));
  if (ownRank < 0 || otherRank < 0)
    return "each folder of the core must be one of the layers in scripts/import-rules.ts";
  if (otherRank > ownRank) return `${other[1]} is a layer above ${own[1]}`;
  return other[1] === "kinds" && other[0] !== own[0] ? "only the wiring may import a kind" : undefined;
}

/** A line for each import that breaks a rule. */
export function brokenRules(imports: Import[]): string[] {
  const layers = imports.flatMap((each) => {
    const problem = againstLayers(each);
    return problem ? `${each.join(" imports ")}, but ${problem}` : [];
  });
  return [...layers, ...cycles(imports)];
}

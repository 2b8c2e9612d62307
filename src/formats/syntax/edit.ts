import type { Tree } from "./tree.ts";

/** Trees made from others. Each part keeps its line. */

function nameOf(tree: Tree): string | undefined {
  const name = tree.kind === "map" ? tree.entries.get("name")?.value : undefined;
  return name?.kind === "scalar" ? name.text : undefined;
}

/** As Kubernetes merges: mappings by key, lists of named things by name, and anything else not at all. */
export function overlay(tree: Tree, base: Tree | undefined): Tree {
  if (!base || tree.kind === "empty") return base ?? tree;
  if (tree.kind === "map" && base.kind === "map") {
    const entries = new Map(base.entries);
    for (const [key, { line, value }] of tree.entries) {
      entries.set(key, { line, value: overlay(value, base.entries.get(key)?.value) });
    }
    return { ...tree, entries };
  }
  if (tree.kind !== "list" || base.kind !== "list" || ![...tree.items, ...base.items].every(nameOf)) return tree;
  const items = new Map(base.items.map((item) => [nameOf(item), item]));
  for (const item of tree.items) items.set(nameOf(item), overlay(item, items.get(nameOf(item))));
  return { ...tree, items: [...items.values()] };
}

export function rewrite(tree: Tree, change: (text: string, line: number, key: string) => string, key?: string): Tree {
  if (tree.kind === "scalar") return { ...tree, text: change(tree.text, tree.line, key ?? "") };
  if (tree.kind === "list") return { ...tree, items: tree.items.map((item) => rewrite(item, change, key)) };
  if (tree.kind === "empty") return tree;
  const entries = new Map(tree.entries);
  for (const [name, { line, value }] of entries)
    entries.set(name, { line, value: rewrite(value, change, key ?? name) });
  return { ...tree, entries };
}

/** What is not quoted is a number or a truth value only if that keeps its spelling: 3.10 and 007 stay text. */
export function jsonOf(tree: Tree): unknown {
  if (tree.kind === "empty") return null;
  if (tree.kind === "list") return tree.items.map(jsonOf);
  if (tree.kind === "map") return Object.fromEntries([...tree.entries].map(([key, { value }]) => [key, jsonOf(value)]));
  const { text, isPlain } = tree;
  if (isPlain && (text === "true" || text === "false")) return text === "true";
  return isPlain && Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

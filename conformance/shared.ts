import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Other projects' traces and examples. They keep their own licences, so they lie beside the checkout. */
const SHARED = fileURLToPath(new URL("../../shared", import.meta.url));

if (!existsSync(SHARED)) throw new Error(`the conformance checks need traces/ and samples/ in ${SHARED}`);

export const readShared = (path: string) => readFileSync(join(SHARED, path));
export const listShared = (directory: string) => readdirSync(join(SHARED, directory)).sort();

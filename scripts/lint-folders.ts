import { folderCycles } from "./folder-cycles.ts";

const cycles = folderCycles(process.cwd(), ["src", "web", "sim"]);
for (const line of cycles) console.error(line);
process.exitCode = cycles.length > 0 ? 1 : 0;

import { brokenRules, importsIn } from "./import-rules.ts";

const broken = brokenRules(importsIn(process.cwd(), ["src", "web", "sim"]));
for (const line of broken) console.error(line);
process.exitCode = broken.length > 0 ? 1 : 0;

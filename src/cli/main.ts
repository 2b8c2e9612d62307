#!/usr/bin/env node
import { createProgram } from "./program.ts";
import { exitWithError, watchOutputs } from "./terminal/exit.ts";
import { checkWritesToFiles } from "./terminal/standard-streams.ts";

checkWritesToFiles();
watchOutputs();
process.on("uncaughtException", exitWithError);
createProgram(process.argv[2]).parseAsync().catch(exitWithError);

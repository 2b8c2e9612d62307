#!/usr/bin/env node
import { createProgram } from "./program.ts";
import { fail, watchOutputs } from "./terminal/exit.ts";
import { checkWritesToFiles } from "./terminal/standard-streams.ts";

checkWritesToFiles();
watchOutputs();
process.on("uncaughtException", fail);
createProgram(process.argv[2]).parseAsync().catch(fail);

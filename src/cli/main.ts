#!/usr/bin/env node
import { fail, watchOutputs } from "./exit.ts";
import { createProgram } from "./program.ts";
import { checkWritesToFiles } from "./standard-streams.ts";

checkWritesToFiles();
watchOutputs();
process.on("uncaughtException", fail);
createProgram(process.argv[2]).parseAsync().catch(fail);

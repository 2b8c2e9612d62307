#!/usr/bin/env node
import { fail, watchOutputs } from "./exit.ts";
import { createProgram } from "./program.ts";

watchOutputs();
process.on("uncaughtException", fail);
createProgram(process.argv[2]).parseAsync().catch(fail);

import { parentPort, workerData } from "node:worker_threads";
import { checkFile, type PastedFile } from "./check.ts";

parentPort?.postMessage(checkFile(workerData as PastedFile));

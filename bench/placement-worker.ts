import { parentPort, workerData } from "node:worker_threads";
import { FullCluster } from "./full-cluster.ts";

const cluster = new FullCluster(workerData as number);
parentPort?.on("message", (forMs: number) => parentPort?.postMessage(cluster.run(forMs)));

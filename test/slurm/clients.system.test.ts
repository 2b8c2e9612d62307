import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { needsThat } from "../support/needs.ts";
import { until } from "../support/until.ts";
import { useCommands } from "./support.ts";

const FIND_CLIENTS = "import importlib.util as u; assert u.find_spec('submitit') and u.find_spec('dask_jobqueue')";
const INSTALL = "micromamba install -c conda-forge python=3.12 submitit dask-jobqueue";
const hasClients = spawnSync("python3.12", ["-c", FIND_CLIENTS]).status === 0;

const SUBMITIT = `
import json, operator, pathlib, time, submitit

def linger(path):
    pathlib.Path(path).touch()
    time.sleep(600)

def state_at_end(job):
    while not job.watcher.is_done(job.job_id, mode="force"):
        time.sleep(0.1)
    return job.state

executor = submitit.AutoExecutor(folder="logs")
executor.update_parameters(timeout_min=1, slurm_partition="learn", mem_gb=1, slurm_array_parallelism=2)
sums = executor.map_array(operator.add, [1, 2, 3], [10, 20, 30])
failing = executor.submit(int, "seven")
lingering = executor.submit(linger, "started")
while not pathlib.Path("started").exists():
    time.sleep(0.05)
lingering.cancel()
print(json.dumps({
    "cluster": executor.cluster,
    "ids": [job.job_id for job in sums],
    "states": [state_at_end(job) for job in [*sums, failing, lingering]],
    "sums": [job.result() for job in sums],
    "failure": str(failing.exception()),
    "log": sums[0].stdout(),
}))
`;

const DASK = `
import json, os
from dask.distributed import Client
from dask_jobqueue import SLURMCluster

if __name__ == "__main__":
    cluster = SLURMCluster(
        cores=1, memory="1GB", walltime="00:10:00", queue="regular", account="science", name="dask", nanny=False,
        log_directory="logs", local_directory=".", worker_extra_args=["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        total = client.submit(sum, client.map(lambda n: n * n, range(100))).result()
        jobs = client.run(lambda: int(os.environ["SLURM_JOB_ID"]))
    print(json.dumps({"total": total, "jobs": list(jobs.values())}))
`;

describe.runIf(needsThat(hasClients, `submitit and dask-jobqueue. Install them with: ${INSTALL}`))(
  "real clients",
  () => {
    const { cluster, desk } = useCommands({ agents: { n1: { cpus: 8, memory: "16G" } } });
    // Submitit sits out SIGTERM, so its cancel takes the whole grace.
    const queues = { root: { name: "root", defaultGraceMs: 500, queues: [{ name: "default" }] } };

    test.concurrent("submitit maps an array, reports a failure and cancels", async () => {
      await cluster.admin.applyQueues(queues);
      const seen = JSON.parse(await desk().write("client.py", SUBMITIT).say("python3.12 client.py"));
      const array = Number.parseInt(seen.ids[0], 10);
      expect(seen).toEqual({
        cluster: "slurm",
        ids: [0, 1, 2].map((index) => `${array}_${index}`),
        sums: [11, 22, 33],
        states: ["COMPLETED", "COMPLETED", "COMPLETED", "FAILED", "CANCELLED"],
        failure: expect.stringContaining("ValueError: invalid literal for int()"),
        log: expect.stringContaining("Job completed successfully"),
      });
      expect(await cluster.admin.job(array)).toMatchObject({
        maxParallel: 2,
        timeLimitMs: 60_000,
        queue: "root.default",
      });
    });

    test.concurrent("dask-jobqueue scales up, computes and closes", async () => {
      const { total, jobs } = JSON.parse(await desk().write("client.py", DASK).say("python3.12 client.py"));
      expect(total).toBe(328_350);
      expect(new Set(jobs).size).toBe(2);
      await until(async () => (await cluster.admin.jobs({ name: "dask-worker", live: true })).length === 0);
      expect(await cluster.admin.job(jobs[0])).toMatchObject({ name: "dask-worker", timeLimitMs: 600_000 });
    });
  },
);

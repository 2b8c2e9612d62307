import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { ClusterFacts, ReadContext } from "../../src/formats/syntax/context.ts";
import { formatHosts, parseHosts } from "../../src/model/job/slurm-names.ts";
import { jobSpecSchema } from "../../src/model/job/spec.ts";
import { checkJobSpec } from "../../src/model/submission/job-checks.ts";
import { read, refusal, specOf } from "./read.ts";

const [MB, MINUTE] = [2 ** 20, 60_000];

const facts: ClusterFacts = {
  queues: ["root.default", "root.gpu"],
  nodes: ["n1", "n2", "n3"].map((name) => ({ name, capacity: { cpus: 8 }, labels: { gpu: "a100", ib: "yes" } })),
  jobsOfSameName: [4],
};

const context: Partial<ReadContext> = {
  fileName: "job",
  submitter: { cwd: "/home/ada", host: "login.example.org", user: "ada", env: { A: "1", B: "2", SLURM_NTASKS: "9" } },
  cluster: () => facts,
};

/** What a file means, once the server's own checks have passed it. */
function accepted(text: string) {
  const spec = jobSpecSchema.parse(specOf(text, context));
  checkJobSpec(spec);
  return spec;
}

describe("a Slurm script", () => {
  const script = (directives: string) => `#!/usr/bin/env bash\n\n#SBATCH ${directives}\ntrue\n`;

  test.each<[string, object]>([
    ["", { name: "job", command: ["/usr/bin/env", "bash"], cwd: "/home/ada", output: "slurm-%j.out", env: { A: "1" } }],
    ["-t 1-0:30 --time=2:01 -Jx\\ y # -t 9", { timeLimitMs: 3 * MINUTE, name: "x y" }],
    ["-n 4 -c 2 --mem-per-cpu 100", { cpus: 8, memory: 800 * MB, batch: { tasksPerNode: [4] } }],
    [
      "-n 11 -c 2",
      { groups: [{ cpus: 8 }, { cpus: 8, idle: true }, { cpus: 6, idle: true }], stopWhen: "master-done" },
    ],
    [
      "-N 3 --gres=gpu:a100:2,fpga",
      {
        groups: [
          { gpus: 2, gpuModels: ["a100"] },
          { nodes: 2, resources: { fpga: 1 } },
        ],
      },
    ],
    ["-n 2 --gpus-per-task=2 --cpus-per-gpu=3 --mem-per-gpu=1G", { gpus: 4, cpus: 12, memory: 4096 * MB }],
    ["-w n[2-3] -L cad:2", { groups: [{ on: { hostname: "n2" }, resources: { cad: 2 } }, { on: { hostname: "n3" } }] }],
    ["-C 'a100&ib&rack=7&rare'", { on: { gpu: "a100", ib: "yes", rack: "7", rare: "true" } }],
    ["-p nowhere,gpu --reservation=r --mem=0", { queue: "gpu", reservation: "r", exclusive: true }],
    ["-d afterok:1:2,3,singleton,afternotok:5", { after: [1, 2], afterAny: [3, 4], afterFailure: [5] }],
    ["-a 100,200,300%2", { array: "100,200,300", maxParallel: 2, env: { SLURM_ARRAY_TASK_STEP: "100" } }],
    ["-a 1-9%1 -N 2", { workflow: { parallelism: 1 } }],
    ["-b noon -H --nice", { startAt: "2027-01-02T11:00:00.000Z", suspended: true, priority: -100 }],
    [
      "-b now+2hours -D ./run --no-requeue",
      { startAt: "2027-01-01T14:00:00.000Z", cwd: "/home/ada/run", atMostOnce: true },
    ],
    ["-t 1 --signal=B:10@90", { warning: { signal: "SIGUSR1", leadMs: 30_000 }, batch: { warns: "script" } }],
  ])("means what %s says", (directives, spec) => {
    expect(accepted(script(directives))).toMatchObject(spec);
  });

  test("passes on only the variables that it names, and none of another job's", () => {
    const own = (directives: string) =>
      Object.entries(accepted(script(directives)).env!).filter(([name]) => /^.$|NTASKS/.test(name));
    expect(own("--export=B,C=x=y")).toEqual(Object.entries({ B: "2", C: "x=y" }));
    expect(own("--export=ALL,A=3")).toEqual(Object.entries({ A: "3", B: "2" }));
  });

  test.each([
    ["--time = 5", '"5" belongs to no option'],
    ["–time=5", '"–time=5" belongs to no option; replace its typeset dash'],
    ["--mem-per=1", "--mem-per could be --mem-per-cpu or --mem-per-gpu"],
    ["-J 'open", "a ' is not closed"],
    ["--hold=yes", "--hold takes no value"],
    ["-c", "--cpus-per-task needs a value"],
    ["-c 0", '--cpus-per-task: "0" is not a whole number'],
    ["-N 1 -n 8 --ntasks-per-node=4", "--ntasks: 8 tasks at 4 a node need 2 nodes, not 1"],
    ["-N 20000", "--nodes: a job may have at most 10000 nodes"],
    ["-w n[1-999999999]", "--nodelist: "],
    ["--gres=constructor:1", "--gres: "],
    ["-C 'a|b'", "--constraint: not supported"],
    ["-x n1", "--exclude: not supported"],
    ["-d afterok:1_2", "--dependency: not supported"],
    ["--deadline=noon", "not supported: --deadline"],
    ["hetjob", "not supported: hetjob"],
  ])("is refused at its line for %s", (directives, message) => {
    expect(refusal(script(directives), context)).toContain(`job:3: ${message}`);
  });

  test("gets a warning for each directive that Slurm would pass over", () => {
    const text =
      "#!/bin/sh\n  #SBATCH -c 2\n##SBATCH -c 3\n#SBATCH --hint=x -q y\nset -e\n#SBATCH -c 4\ntype: a\n#SBATCH -c 5";
    expect(accepted(text).cpus).toBeUndefined();
    expect(read(text, context).warnings).toEqual([
      "job:2: this directive is ignored: it is indented",
      "job:4: ignoring what means nothing here: --hint, --qos",
      "job:6: this directive and 1 more are ignored: directives end at the first command, on line 5",
    ]);
  });

  test("loses the carriage returns that end its lines, and keeps any other", () => {
    expect(accepted("#!/bin/sh\r\n#SBATCH -n1\r\ntr -d '\r'\r\n").batch?.script).toBe(
      "#!/bin/sh\n#SBATCH -n1\ntr -d '\r'\n",
    );
  });

  test("keeps an unknown partition where there are queues, for the server to refuse", () => {
    expect(read(script("-p typo"), context)).toMatchObject({ documents: [{ spec: { queue: "typo" } }], warnings: [] });
  });

  test("has host lists that read back as they were written", () => {
    expect(parseHosts("r[1-2]n[08-09,11],gate")).toEqual("r1n08 r1n09 r1n11 r2n08 r2n09 r2n11 gate".split(" "));
    const hosts = fc.array(fc.stringMatching(/^[a1][a.-]?[019]{0,3}$/));
    fc.assert(fc.property(hosts, (names) => void expect(parseHosts(formatHosts(names))).toEqual(names)));
  });
});

describe("a LoadLeveler file", () => {
  const file = (directives: string) => `#!/bin/ksh\n${directives.replace(/^/gm, "# @ ")}\n#@queue\ntrue\n`;

  test.each<[string, object]>([
    ["WALL_CLOCK_LIMIT = 90", { timeLimitMs: 90_000, command: ["/bin/ksh"], batch: { error: "/dev/null" } }],
    [
      "wall_clock_limit = 1:00:00,55:00",
      { timeLimitMs: 60 * MINUTE, warning: { signal: "SIGXCPU", leadMs: 5 * MINUTE } },
    ],
    ["tasks_per_node = 2\nresources = ConsumableCpus(3) ConsumableMemory(1.5 gb)", { cpus: 6, memory: 3072 * MB }],
    ["node = 2\ntotal_tasks = 3\ntask_affinity = core(2)", { groups: [{ cpus: 4 }, { cpus: 2, idle: true }] }],
    ['requirements = (Feature == "a100") && (Machine == "n2")', { on: { gpu: "a100", hostname: "n2" } }],
    ["class = gpu\nnode_usage = not_shared\nuser_priority = 60", { queue: "gpu", exclusive: true, priority: 10 }],
    ["executable = run\noutput = $(executable).$(host).$(jobid)", { command: ["./run"], output: "run.login.%A" }],
    ["initialdir = run\noutput = $(initialdir)/out", { cwd: "/home/ada/run", output: "/home/ada/run/out" }],
    ["hold = user\nstartdate = 2/3/27 9:30", { suspended: true, startAt: "2027-02-03T08:30:00.000Z" }],
    [
      "initialdir = /scratch/$(jobid)",
      { workflow: { templates: { 0: { run: { cwd: "/scratch/{{workflow.uid}}" } } } } },
    ],
  ])("means what %j says", (directives, spec) => {
    expect(accepted(file(directives))).toMatchObject(spec);
  });

  test.each([
    ["wall_clock = 5", 'job:2: unknown keyword "wall_clock"; the nearest known one is "wall_clock_limit"'],
    ["class = gpu\nwall_clock_limit = <WALLTIME>", 'job:3: wall_clock_limit: "<WALLTIME>" is not a limit'],
    ["job_type = bluegene", "job:2: job_type: not supported: bluegene"],
    ["coschedule = yes", "job:2: not supported: coschedule"],
    ["output = $(error)\nerror = $(output)", "refers to itself"],
    ["dependency = later == 0", "job:2: dependency: no earlier step is called later"],
    ["step_name = a\nqueue\ndependency = (a == 0) x", "job:4: dependency: write it like"],
    ["step_name = a\nqueue\ndependency = a == 0 &&", "job:4: dependency: write it like"],
    ["step_name = a\nqueue\nstep_name = a", "job:4: step_name: an earlier step is called a too"],
    ["queue\nhold = user", "job:3: hold: not supported for a later step"],
  ])("is refused at its line for %j", (directives, message) => {
    expect(refusal(file(directives), context)).toContain(message);
  });

  test("gets one warning for all that means nothing here", () => {
    expect(
      read(file("notification = never\nnetwork.MPI = sn_all,shared,US\naccount_no = 7"), context).warnings,
    ).toEqual(["job:2: ignoring what means nothing here: notification, network, account_no"]);
  });
});

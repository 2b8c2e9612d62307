import { expect, test } from "vitest";
import { isAlive } from "../support/pids.ts";
import { until } from "../support/until.ts";
import { useCommands } from "./support.ts";

const node = { cpus: 32, gpus: 2 };
const { cluster, desk } = useCommands({ agents: { n1: node, n2: node } });

const lines = (text: string) => text.trimEnd().split("\n");

test.concurrent("a two-node script finds its first host, and srun gives each task its ranks", async () => {
  const script = `#!/bin/bash
#SBATCH -N 2 --ntasks-per-node=2 -o out
export HEAD=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
echo "$HEAD $SLURM_NNODES $SLURM_NTASKS $SLURM_TASKS_PER_NODE"
mkdir there && cd there
srun -l bash -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $BERTH_NODE $SLURMD_NODENAME $HEAD \${PWD##*/} $(greet)' | sort
echo in | srun -n 1 -w "$(scontrol show hostnames | tail -n 1)" sh -c 'echo $(cat) $BERTH_NODE $SLURM_STEP_ID; scontrol show hostlist a1,a2'
`;
  const here = desk().write("job.sh", script);
  const id = Number(await here.say("greet() { echo hi; }; export -f greet; sbatch --parsable --wait job.sh"));
  const [first, second] = (await cluster.admin.tasks(id)).map(({ attempts }) => attempts[0]?.node);
  expect([first, second].sort()).toEqual(["n1", "n2"]);
  expect(lines(here.read("out"))).toEqual([
    `${first} 2 4 2(x2)`,
    `0: 0 0 0 ${first} ${first} ${first} there hi`,
    `1: 1 1 0 ${first} ${first} ${first} there hi`,
    `2: 2 0 1 ${second} ${second} ${first} there hi`,
    `3: 3 1 1 ${second} ${second} ${first} there hi`,
    `in ${second} 1`,
    "a[1-2]",
  ]);
});

test.concurrent("a cancel leaves nothing running on either node", async () => {
  const script = `#!/bin/bash
#SBATCH -N 2 -n 4
echo $$ >> pids
srun sh -c 'setsid sleep 600 & echo $! >> pids; echo $$ >> pids; exec sleep 600'
`;
  const here = desk().write("job.sh", script);
  const id = Number(await here.say("sbatch --parsable job.sh"));
  await until(() => lines(here.read("pids")).length === 9);
  expect(await here.say(`squeue -h -j ${id} -o '%t %D %N'; scancel ${id}`)).toMatch(/^R 2 n\[(1-2|2,1)\]$/);
  expect(await cluster.admin.wait(id)).toMatchObject({ state: "cancelled", counts: { running: 0 } });
  expect(lines(here.read("pids")).map(Number).filter(isAlive)).toEqual([]);
});

test.concurrent("steps that run at once share the job's nodes and GPUs, and wait for free ones", async () => {
  const script = `#!/bin/bash
#SBATCH -N 2 -n 2 --gres=gpu:2 -o out
hold='echo "$BERTH_NODE" >> holders; mkdir "$BERTH_NODE" && until [ $(wc -l < holders) -ge 2 ]; do sleep 0.05; done && rmdir "$BERTH_NODE"'
for step in 1 2 3; do srun -N 1 -n 1 --exclusive sh -c "$hold" & done
wait
srun -O -n 4 --gpus-per-task=1 -o 'gpu-%t' sh -c 'echo $CUDA_VISIBLE_DEVICES'
`;
  const here = desk().write("job.sh", script);
  await here.say("sbatch --wait job.sh");
  expect(here.read("out")).toBe("");
  expect(lines(here.read("holders")).slice(0, 2).sort()).toEqual(["n1", "n2"]);
  expect([0, 1, 2, 3].map((task) => here.read(`gpu-${task}`)).join("")).toBe("0\n1\n0\n1\n");
});

test.concurrent("srun ends with its tasks' highest code, and names what it cannot do", async () => {
  const script = `#!/bin/sh
#SBATCH -n 2 -o out
srun sh -c 'exit $((SLURM_PROCID * 3))'; echo $?
srun -K sh -c '[ $SLURM_PROCID = 0 ] || exec sleep 600; false' 2> /dev/null; echo $?
srun -n 3 true; srun --mpi=pmix true; srun -n 1 nowhere; echo $?
`;
  const here = desk().write("job.sh", script);
  await here.say("sbatch --wait job.sh");
  expect(lines(here.read("out"))).toEqual([
    expect.stringMatching(/^srun: error: n\d: task 1: Exited with exit code 3$/),
    "3",
    "143",
    expect.stringContaining("More processors requested than permitted"),
    expect.stringContaining("not supported: --mpi=pmix"),
    expect.stringContaining('"nowhere" was not found'),
    "127",
  ]);
});

test.concurrent("outside a job, srun makes one", async () => {
  const outcome = await desk().run(`srun -Q -N 2 -l sh -c 'echo $SLURM_NNODES; exit 4'`);
  expect(lines(outcome.stdout).sort()).toEqual(["0: 2", "1: 2"]);
  expect(outcome).toMatchObject({ code: 4, stderr: expect.stringContaining("task 1: Exited with exit code 4") });
});

test.concurrent("an array of two-node jobs runs each index once", async () => {
  const script = `#!/bin/sh
#SBATCH -N 2 -a 3,7%1 -J pairs -o %x-%A-%a
echo "$SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_NNODES {{item}}"
`;
  const here = desk().write("job.sh", script);
  const id = await here.say("sbatch --parsable --wait job.sh");
  for (const index of [3, 7]) expect(here.read(`pairs-${id}-${index}`)).toBe(`${id} ${index} 2 {{item}}\n`);
});

test.concurrent("a signal reaches the steps or the script, and a job can requeue itself", async () => {
  const script = `#!/bin/bash
#SBATCH -o out --open-mode=append
[ "$SLURM_RESTART_COUNT" ] && exec echo again
trap 'echo script; scontrol requeue $SLURM_JOB_ID' USR1
srun bash -c 'trap "echo step" USR1; echo ready; while :; do read -t 0.05 <> <(:); done' 2> /dev/null &
wait
sleep 600
`;
  const here = desk().write("job.sh", script);
  const id = Number(await here.say("sbatch --parsable job.sh"));
  const next = Number(await here.say(`sbatch --parsable -d afterok:${id} --wrap true`));
  await until(() => here.read("out") === "ready\n");
  await here.say(`scancel ${id} --signal USR1`);
  await until(() => here.read("out") === "ready\nstep\n");
  await here.say(`scancel -b -s SIGUSR1 ${id}`);
  expect((await cluster.admin.wait(next)).state).toBe("succeeded");
  expect(here.read("out")).toMatch(/^ready\nstep\nscript\n.*again\n$/s);
});

test.concurrent.for([
  ["USR1@58", "step\n"],
  ["B:USR1@58", "script\n"],
])("--signal=%s warns only whom it names", async ([signal, heard]) => {
  const script = `#!/bin/bash
#SBATCH -t 1 --signal=${signal} -o out
trap 'echo script; exit' USR1
srun bash -c 'trap "echo step; exit" USR1; while :; do read -t 0.05 <> <(:); done' &
wait
`;
  const here = desk().write("job.sh", script);
  await here.say("sbatch --wait job.sh");
  expect(here.read("out")).toBe(heard);
});

import { expect, test } from "vitest";
import { until } from "../support/until.ts";
import { useCommands } from "./support.ts";

const { cluster, desk } = useCommands({ agents: { n1: { cpus: 16, memory: "4G", label: ["gpu=a100"] } } });

test.concurrent("a script with CRLF and a byte-order mark runs, and its output's directory is made", async () => {
  const script = "\ufeff#!/bin/sh\n#SBATCH -p short -C a100 --mail-type=ALL -A lab\n#SBATCH -o logs/%x.%N\necho one\n";
  const here = desk().write("it's $(odd).sh", script.replaceAll("\n", "\r\n"));
  const { code, stderr } = await here.run(`node $BERTH run -f *.sh`);
  expect([code, here.read("logs/it's $(odd).sh.n1")]).toEqual([0, "one\n"]);
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/\.sh:2: ignoring what means nothing here: --mail-type, --account$/),
    expect.stringMatching(/\.sh:2: there is no partition short.*using the default queue$/),
  ]);
});

test.concurrent("a script in Latin-1 keeps its bytes", async () => {
  const here = desk();
  await here.say(String.raw`printf '#!/bin/sh\n#SBATCH -o out # dur\351e\nprintf "\351" | od -An -tx1\n' > job.sh`);
  await here.say("node $BERTH run -f job.sh");
  expect(here.read("out")).toBe(" e9\n");
});

test.concurrent("a login shell has the commands, whatever its profile does to the PATH", async () => {
  const here = desk()
    .write(".bash_profile", "PATH=/usr/bin:/bin; module() { echo $1; }")
    .write(
      "job.sh",
      '#!/bin/bash -l\nmodule "$1"\n[ "$(command -v srun)" = "$BERTH_BATCH_SPOOL/bin/srun" ] && exit 7\n',
    );
  const { code } = await here.run("sbatch -W -o out --export=ALL,HOME=$PWD job.sh 'a b'");
  expect([code, here.read("out")]).toEqual([7, "a b\n"]);
});

test.concurrent("an array's tasks are listed, folded, and cancelled by their ids", async () => {
  const here = desk();
  const id = await here.say(`echo '#!/bin/sh
echo $SLURM_JOB_ID > id-$SLURM_ARRAY_TASK_ID; exec sleep 600' | sbatch --parsable -J averylongname -a 0-5%2 -t 90`);
  await until(() => here.read("id-0") && here.read("id-1"));
  expect((await here.say("squeue -n averylongname")).replace(/\d:\d\d/g, "0:00").split("\n")).toEqual([
    "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)",
    `${`${id}_[2-5%2]`.padStart(18)}   default averylon    admin PD       0:00      1 (JobArrayTaskLimit)`,
    ...[0, 1].map((index) => `${`${id}_${index}`.padStart(18)}   default averylon    admin  R       0:00      1 n1`),
  ]);
  await here.say(`scancel ${id}_2 '${id}_[3-4]'; scancel -t PD -n averylongname; scancel $(cat id-0)`);
  await until(async () => (await cluster.admin.job(id)).counts.cancelled === 5);
  expect(
    await here.say(
      `squeue -hj ${id} -O jobarrayid:0,timelimit:.8; sacct -nP -j ${id}_0,${id}_5 -o jobid,state,exitcode,nodelist`,
    ),
  ).toBe(`${id}_1 1:30:00\n${id}_0|CANCELLED|0:15|n1\n${id}_5|CANCELLED|0:0|None assigned`);
});

test.concurrent("a held job is shown, changed and released, and others wait for it", async () => {
  const here = desk().write("job.sh", '#!/bin/sh\necho "$1" >> order; exit $2\n');
  const id = await here.say("sbatch --parsable -H -J chain -t 10 --comment 'a b' job.sh first 3");
  const [, last, doomed] = (
    await here.say(`sbatch --parsable -J chain -d singleton job.sh second 0
      sbatch --parsable -J chain -d singleton job.sh third 0
      sbatch --parsable -d afterok:${id} job.sh never 0`)
  ).split("\n");
  const shown = await here.say(`scontrol update JobId=${id} TimeLimit=+5; scontrol -o show job ${id}`);
  expect(shown).toMatch(/JobState=PENDING Reason=JobHeldUser .* TimeLimit=00:15:00 /);
  expect(shown).toContain(
    `Command=${here.dir}/job.sh WorkDir=${here.dir} Comment=a b StdErr=${here.dir}/slurm-${id}.out`,
  );
  await here.say(`scontrol release ${id}`);
  await cluster.admin.wait(Number(last));
  expect(here.read("order")).toBe("first\nsecond\nthird\n");
  expect((await here.say(`sacct -b -j ${id} -j ${doomed}`)).split("\n")).toEqual([
    "JobID             State ExitCode ",
    "------------ ---------- -------- ",
    `${id.padEnd(12)}     FAILED      3:0 `,
    `${doomed!.padEnd(12)}  CANCELLED      0:0 `,
  ]);
});

test.concurrent("a job that a job submits inherits neither its array nor its commands' directory", async () => {
  const inner = `echo "$SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID" $(echo "$PATH" | tr : "\\n" | grep -cF "\${BERTH_BATCH_SPOOL%-*}")`;
  const here = desk().write("inner.sh", `#!/bin/sh\n${inner}\n`);
  await here.say("sbatch -W -a 5 --wrap 'sbatch -W -o out inner.sh'");
  expect(here.read("out")).toBe("inner.sh  1\n");
});

test.concurrent("sinfo describes the queues and nodes", async () => {
  expect(await desk().say("sinfo -s; sinfo -hN -o '%N %R %c %m %f %G'")).toMatch(
    /^PARTITION AVAIL {2}TIMELIMIT {3}NODES\(A\/I\/O\/T\) NODELIST\ndefault\* {5}up {3}infinite +\d\/\d\/0\/1 n1\nn1 default 16 4096 gpu=a100 \(null\)$/,
  );
});

test.concurrent.for([
  ["sbatch --tme=5 --wrap true", 255, "unknown option --tme; the nearest known one is --time"],
  ["printf '#!/bin/sh\\n\\n#SBATCH --mem=1GiB\\n' | sbatch", 255, "standard input:3: --mem:"],
  ["sbatch -d afterok:99999 --wrap true", 1, "Batch job submission failed: the job cannot wait for job 99999"],
  ["sbatch -d aftercorr:1 --wrap true", 1, "not supported: aftercorr"],
  ["squeue -j 99999", 1, "Invalid job id specified"],
  ["squeue -o %z", 1, "not supported: the field %z"],
  ["scancel", 1, "No job identification provided"],
  ["scancel 99999", 1, "Invalid job id specified: 99999"],
  ["scontrol reconfigure", 1, "not supported: reconfigure"],
  ["echo real > sbatch; node $BERTH slurm install .", 2, "sbatch is not Berth's"],
] as const)("%s is refused", async ([command, code, message]) => {
  expect(await desk().run(command)).toEqual({ code, stdout: "", stderr: expect.stringContaining(message) });
});

test.concurrent("the example runs", async () => {
  const here = desk();
  const id = await here.say(`sbatch --parsable --wait '${import.meta.dirname}/../../examples/sweep.sbatch'`);
  expect(here.read(`logs/sweep-${id}_4.out`).split("\n").sort()).toEqual([
    "",
    "case 4 on n1",
    "task 0 of 2",
    "task 1 of 2",
  ]);
});
